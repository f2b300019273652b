# @package _global_
task: related
model: null
queries: null
exclude: null
min_users: 3  # a query that fewer have typed is not listed
output_format: parquet
part_size: 50000
search: {}
