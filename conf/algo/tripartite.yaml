name: tripartite
iterations: 2
alpha: 0.5
