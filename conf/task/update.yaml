# @package _global_
task: update
model: null
again: false  # add a file even if the model already has its rows
window: null  # such as 90d: rows that much older than the latest are forgotten
