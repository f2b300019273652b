local: true
