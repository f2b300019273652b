# @package _global_
task: search
model: null
queries: null  # any texts, as a list or a file; by default the log's own
user: null     # whose history tilts the order
allowed: null
where: {}
exclude: null
unknown: error
fill: null
output_format: parquet
part_size: 50000
search: {}     # settings of Search, as in search.half_life=7d
