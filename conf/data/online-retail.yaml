name: online-retail
