# @package _global_
defaults:
  - override /algo: tripartite

task: suggest
model: null
users: null
exclude: null
unknown: error
min_users: 3  # a query that fewer have typed is not shown to others
output_format: parquet
part_size: 50000
