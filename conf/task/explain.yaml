# @package _global_
task: explain
model: null
user: null
query: null  # in place of user, to explain a search
item: null
search: {}
