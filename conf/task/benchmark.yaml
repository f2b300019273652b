# @package _global_
task: benchmark
algos: null
backends: null
repeats: 3
sample: null
workload: null
scale: 1.0
