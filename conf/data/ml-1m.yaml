name: ml-1m
