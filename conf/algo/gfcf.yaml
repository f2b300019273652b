name: gfcf
rank: 256
alpha: 0.3
