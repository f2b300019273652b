name: hybrid
lam: 0.5
