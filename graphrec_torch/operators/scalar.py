"""Numbers in a formula that may be learned."""

from collections.abc import Sequence
from numbers import Real

import torch
from torch import Tensor

from graphrec_torch.operators.holding import Holder


class Scalar(Holder):
    """`factor * source + offset`, worked out on each use, so that `1 - Scalar(a)` follows a.

    With an `index`, the source is a vector, and this is one of its entries.
    """

    def __init__(
        self,
        source: "Tensor | Scalar",
        name: str = "",
        factor: float = 1,
        offset: float = 0,
        index: int | None = None,
    ):
        super().__init__()
        if isinstance(source, Tensor):
            self.hold("source", source)
        else:
            self.source = source
        self.name, self.factor, self.offset, self.index = name, factor, offset, index

    def value(self, dtype: torch.dtype) -> Tensor:
        source = self.read("source")
        value = source.value(dtype) if isinstance(source, Scalar) else source.to(dtype)
        value = value if self.index is None else value[self.index]
        return value if (self.factor, self.offset) == (1, 0) else value * self.factor + self.offset

    def _affine(self, factor: float, offset: float) -> "Scalar":
        return Scalar(self, self.name and f"{self:g}", float(factor), float(offset))

    def __mul__(self, number: float) -> "Scalar":
        return self._affine(number, 0) if isinstance(number, Real) else NotImplemented

    def __add__(self, number: float) -> "Scalar":
        return self._affine(1, number) if isinstance(number, Real) else NotImplemented

    __rmul__, __radd__ = __mul__, __add__

    def __neg__(self) -> "Scalar":
        return self * -1

    def __sub__(self, number: float) -> "Scalar":
        return self + -number

    def __rsub__(self, number: float) -> "Scalar":
        return self._affine(-1, number) if isinstance(number, Real) else NotImplemented

    def __format__(self, spec: str) -> str:
        if not self.name:
            with torch.no_grad():
                return format(self.value(torch.float32).item(), spec)
        name = self.name
        scaled = {1.0: name, -1.0: f"-{name}"}.get(self.factor, f"{self.factor:g} * {name}")
        return f"({scaled} + {self.offset:g})" if self.offset else scaled


Number = float | Scalar


def as_number(number: Number | Tensor) -> Number:
    if isinstance(number, Tensor):
        if number.numel() != 1:
            raise ValueError(f"Expected one number, not a tensor of shape {tuple(number.shape)}.")
        return Scalar(number)
    return number if isinstance(number, Scalar) else float(number)


def as_numbers(numbers: Sequence[Number | Tensor] | Tensor) -> list[Number]:
    if not isinstance(numbers, Tensor):
        return [as_number(number) for number in numbers]
    if numbers.shape[:1] != (numbers.numel(),):
        raise ValueError(f"Expected a vector, not a tensor of shape {tuple(numbers.shape)}.")
    whole = Scalar(numbers)
    return [Scalar(whole, index=index) for index in range(len(numbers))]


def value_of(number: Number, dtype: torch.dtype) -> float | Tensor:
    return number.value(dtype).reshape(()) if isinstance(number, Scalar) else number
