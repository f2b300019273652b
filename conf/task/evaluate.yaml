# @package _global_
task: evaluate
algos: null    # several side by side, as in [popular,diffusion]; the first is the baseline
metrics: null  # all, or a list such as [recall,ndcg@20,ranking_score]
repeats: 1     # of a random split
sample: null   # at most this many test users
clicks: null   # [10,50] keeps the users with so many clicks on both sides

# With nothing set: the test file, the named set's usual split, or a random tenth of the pairs.
split:
  by: null     # random, time or last
  share: null
  per_user: false
  date: null
  days: null
