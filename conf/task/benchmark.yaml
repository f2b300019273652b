# @package _global_
algos: null
backends: null
repeats: 3
sample: null
workload: null
scale: 1.0
