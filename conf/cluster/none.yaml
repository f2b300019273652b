local: false
