# @package _global_
defaults:
  - override /algo: tripartite

model: null
users: null
unknown: error
output_format: parquet
part_size: 50000
