name: popular
