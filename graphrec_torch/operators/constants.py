"""Tensors that a module computes with, but that are no part of its state."""

from collections.abc import Callable
from typing import Self

from torch import Tensor, nn


class WithConstants(nn.Module):
    """Tensors in plain attributes, or in lists there, follow `.to()` as buffers do.

    Unlike buffers, they stay out of `state_dict`, and DistributedDataParallel does not send them
    to every process on every step.
    """

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        for name, value in list(vars(self).items()):
            if isinstance(value, Tensor):
                setattr(self, name, fn(value))
            elif isinstance(value, list) and all(isinstance(part, Tensor) for part in value):
                setattr(self, name, [fn(part) for part in value])
        return super()._apply(fn, recurse)
