name: diffusion
beta: 0.0
a: 0.0
