# @package _global_
task: recommend
model: null
users: null
history: null  # another log, whose users get the lists
visitor:
  items: null
  queries: null
items: null
where: {}  # only items with these attributes, as in where.brand=Acme
exclude: null
exclude_seen: true
unknown: error
fill: null
output_format: parquet
part_size: 50000
