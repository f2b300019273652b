name: rp3beta
alpha: 1.0
beta: 0.3
