name: ml-20m
