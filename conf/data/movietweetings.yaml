name: movietweetings
