name: bestbuy-xbox
