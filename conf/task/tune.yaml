# @package _global_
task: tune
metric: recall  # at k; or such as ndcg@20, hit_accumulation, ranking_score
space: null     # in place of the method's own, as in {beta: {low: -1, high: 1}, a: [0, -0.5]}
trials: 100
seconds: null   # a time budget, on top of the trials
sample: 16000   # at most this many validation users
exclude_seen: null  # false counts repeats too; by default true, or as a named set has it

# The test rows to set aside, as in task=evaluate. A split set here cuts the validation part too.
split:
  by: null     # random, time, last, sessions or backtest
  share: null
  per_user: false
  date: null
  days: null
  withhold_previous: false  # by=last: the click before the last is not in the graph
  periods: null             # of a backtest, each of period_days or of a share of the rows
  period_days: null
