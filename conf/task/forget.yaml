# @package _global_
task: forget
model: null
users: null
items: null
before: null  # a date or a time; earlier rows go
