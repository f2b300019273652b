# @package _global_
# The keys are in experiment/NAME.yaml.
task: experiment
