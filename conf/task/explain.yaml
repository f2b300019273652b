# @package _global_
task: explain
model: null
user: null
item: null
