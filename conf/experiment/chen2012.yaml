# @package _global_
defaults:
  - override /data: lastfm
  - override /task: experiment

experiment: chen2012
output: chen2012/
algos: [tripartite, coview, adsorption, popular]
iterations: [1, 2, 3, 4, 5, 6]
alphas: [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
user: null     # whose first k items to show; by default, the user with the most hits
clicks: null   # the paper has clicks=[10,50] and split.days=15

# With nothing set: the test file, Last.fm's cut at 2010, or the later half of the rows.
split:
  by: null
  share: null
  per_user: false
  date: null
  days: null
