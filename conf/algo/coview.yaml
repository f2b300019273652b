name: coview
relatedness: count
min_count: 1
top_n: null
hops: 1
decay: 0.5
