"""`task=NAME` imports the module NAME here, and calls its `run(config)` with a `Config`.

The task's own keys and their defaults are in conf/task/NAME.yaml, under `# @package _global_`.
`run` may return rows for the joint table of a sweep.
"""
