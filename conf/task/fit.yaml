# @package _global_
task: fit
model: null
