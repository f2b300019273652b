name: lastfm
