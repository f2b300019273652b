# An experiment comes last, so that its values replace all others.
defaults:
  - _shared
  - experiment: null
  - _self_
