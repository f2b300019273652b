# @package _global_
task: update
model: null
again: false  # add a file even if the model already has its rows
