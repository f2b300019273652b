# @package _global_
task: evaluate
algos: null    # several side by side, as in [popular,diffusion]; the first is the baseline
metrics: null  # all, or a list such as [recall,ndcg@20,ranking_score]
repeats: 1     # of a random split
sample: null   # at most this many test users
clicks: null   # [10,50] keeps the users with so many clicks on both sides
exclude_seen: null  # false counts repeats too; by default true, or as a named set has it
unknown: skip  # popular or trending counts new users in, with that list
fill: null     # popular or trending pads short lists

# With nothing set: the test file, the named set's protocol, the latest tenth of the rows,
# or without times a random tenth of the pairs.
split:
  by: null     # random, time, last, sessions or backtest
  share: null
  per_user: false
  date: null
  days: null
  withhold_previous: false  # by=last: the click before the last is not in the graph
  periods: null             # of a backtest, each of period_days or of a share of the rows
  period_days: null
