# The keys that every task shares. A task adds its own in task/NAME.yaml.
defaults:
  - _self_
  - algo: diffusion  # this group has no files: its options are the classes of Algorithm, and auto
  - data: example
  - cluster: none
  - task: recommend
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

task: null
experiment: null
imports: []  # modules or .py files that define algorithms of your own

k: 10
output: null
seed: 0

device: auto
backend: auto
memory: null
block_size: null
threads: null
side: auto
plan: false

# How any log is read. A null is found from the file, or left to the named data set.
data:
  name: null
  path: null
  test_path: null
  history_path: null  # the test users' histories, in place of their training rows
  catalog: null       # the items' titles, categories and tags; false leaves out a named set's
  titles: null
  title: null
  user: null
  item: null
  query: null
  timestamp: null
  rating: null
  weight: null
  min_rating: null
  event: null
  events: null
  format: null
  separator: null
  header: null
  escape: null
  encoding: null
  time_format: null
  decimal: null
  missing: null
  fold_queries: true
  edges: {}  # further edge sets, as in user_user: friends.csv

cluster:
  local: false
  address: null
  workers: null
