# @package _global_
model: null
again: false  # add a file even if the model already has its rows
