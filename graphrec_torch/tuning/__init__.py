"""Searches for parameters, methods and blends, on a validation part of the training data.

`tune` (in `parameters`) searches one method, and `Auto` several. Both take these steps:

1. `folds` cuts the training data, and `validation` measures an algorithm on those cuts.
2. `spaces` maps the unit cube to the variants of a method, by the ranges on its class.
3. `objectives` picks a quick way to score a variant: on as many users as `costs` allows, and
   where it can, only on a `shortlist` of items for each.
4. `search` looks for the best point of the cube. `blending` finds members and weights of blends.
5. `choice` measures the few finalists exactly, and reports the best.
"""

from graphrec_torch.tuning.auto import Auto
from graphrec_torch.tuning.choice import Choice
from graphrec_torch.tuning.parameters import tune

__all__ = ["Auto", "Choice", "tune"]
