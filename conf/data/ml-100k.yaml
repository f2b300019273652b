name: ml-100k
