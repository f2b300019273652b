name: blend
members: [diffusion, tripartite]
weights: null
