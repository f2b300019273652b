name: gowalla
