name: chebycf
order: 8
phi: 1.5
rank: 512
alpha: 0.2
beta: 0.4
gamma: null  # the same as beta
