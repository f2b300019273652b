name: yelp2018
