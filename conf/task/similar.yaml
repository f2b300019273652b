# @package _global_
model: null
items: null
allowed: null
unknown: error
output_format: parquet
part_size: 50000
