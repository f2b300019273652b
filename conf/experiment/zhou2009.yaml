# @package _global_
defaults:
  - override /data: ml-100k
  - override /task: experiment

experiment: zhou2009
output: zhou2009/
repeats: 10
split:
  share: 0.1
betas: [-1.5, -1.4, -1.3, -1.2, -1.1, -1.0, -0.9, -0.8, -0.7, -0.6, -0.5, -0.4, -0.3, -0.2, -0.1,
        0.0, 0.1, 0.2, 0.3, 0.4, 0.5]
a_values: [-0.9, -0.85, -0.8, -0.75, -0.7, -0.65, -0.6, -0.55, -0.5, -0.45, -0.4, -0.35, -0.3,
           -0.25, -0.2, -0.15, -0.1, -0.05, 0.0]

# The table's rows. `paper` is the ranking score that Zhou (2009) prints for MovieLens 100K. It is
# shown beside ours on that data, and takes no part in computing anything.
methods:
  - {algo: popular, paper: 0.140}
  - {algo: user_cf, paper: 0.122}
  - {algo: diffusion, paper: 0.106}
  - {algo: {name: diffusion, beta: -0.8}, paper: 0.098}
  - {algo: {name: diffusion, a: -0.75}, paper: 0.0822}
