# @package _global_
task: evaluate_search
k: 5
algos: null  # algorithms to compare with, which get each query as a whole history
search: {}

# With nothing set: the test file, the named set's cut by time, or the latest tenth of the rows.
split:
  share: null
  date: null
  days: null
