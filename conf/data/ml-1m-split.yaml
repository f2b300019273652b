name: ml-1m-split
