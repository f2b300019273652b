# @package _global_
model: null
user: null
item: null
