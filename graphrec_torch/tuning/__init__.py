"""Searches for parameters, methods and blends, on a validation part of the training data."""

from graphrec_torch.tuning.auto import Auto
from graphrec_torch.tuning.choice import Choice
from graphrec_torch.tuning.single import tune

__all__ = ["Auto", "Choice", "tune"]
