# @package _global_
task: similar
model: null
items: null
allowed: null
where: {}
exclude: null
unknown: error
fill: null
output_format: parquet
part_size: 50000
