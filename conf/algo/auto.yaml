name: auto
metric: recall
k: ${k}
trials: 400
seconds: null  # a time budget, on top of the trials
sample: 16000  # at most this many validation users
seed: ${seed}
