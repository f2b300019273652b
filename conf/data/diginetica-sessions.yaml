name: diginetica-sessions
