# @package _global_
task: tune
metric: recall  # at k; or such as ndcg@20, hit_accumulation, ranking_score
space: null     # in place of the method's own, as in {beta: {low: -1, high: 1}, a: [0, -0.5]}
trials: 100
seconds: null   # a time budget, on top of the trials
sample: 16000   # at most this many validation users

# The test rows to set aside, as in task=evaluate. A split set here cuts the validation part too.
split:
  by: null      # random, time or last
  share: null
  per_user: false
  date: null
  days: null
