# @package _global_
task: similar
model: null
items: null
allowed: null
unknown: error
output_format: parquet
part_size: 50000
