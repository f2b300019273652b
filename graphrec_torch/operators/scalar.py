"""Numbers in a formula that may be learned."""

from typing import Any

import torch
from torch import Tensor

from graphrec_torch.operators.constants import WithConstants


class Scalar(WithConstants):
    """`factor * tensor + offset`, so that `1 - alpha` follows alpha as it is trained.

    The tensor is its own, or else `source[name]`, among the parameters of a `Learned`. That is
    looked up on each use, so replacing it there replaces it throughout the formula.
    """

    def __init__(
        self, source: Tensor | dict[str, Any], name: str = "", factor: float = 1, offset: float = 0
    ):
        super().__init__()
        self.source = source
        self.name, self.factor, self.offset = name, factor, offset

    @property
    def tensor(self) -> Tensor:
        return self.source[self.name] if isinstance(self.source, dict) else self.source

    def __mul__(self, number: float) -> "Scalar":
        if not isinstance(number, int | float):
            return NotImplemented  # an operator, which knows how to be scaled
        return Scalar(self.source, self.name, self.factor * number, self.offset * number)

    def __add__(self, number: float) -> "Scalar":
        return Scalar(self.source, self.name, self.factor, self.offset + number)

    __rmul__, __radd__ = __mul__, __add__

    def __neg__(self) -> "Scalar":
        return self * -1

    def __sub__(self, number: float) -> "Scalar":
        return self + -number

    def __rsub__(self, number: float) -> "Scalar":
        return -self + number

    def __format__(self, spec: str) -> str:
        name = self.name or format(self.tensor.item(), spec)
        scaled = {1.0: name, -1.0: f"-{name}"}.get(self.factor, f"{self.factor:g} * {name}")
        return f"({scaled} + {self.offset:g})" if self.offset else scaled


Number = float | Scalar


def as_number(number: Number | Tensor) -> Number:
    if isinstance(number, Tensor):
        if number.numel() != 1:
            raise ValueError(f"Expected one number, not a tensor of shape {tuple(number.shape)}.")
        return Scalar(number)
    return number if isinstance(number, Scalar) else float(number)


def value_of(number: Number, dtype: torch.dtype) -> float | Tensor:
    if isinstance(number, Scalar):
        return number.tensor.to(dtype).reshape(()) * number.factor + number.offset
    return number
