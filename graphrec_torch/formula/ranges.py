"""The values that a search may give a parameter.

A search proposes fractions from 0 to 1, and each kind of range turns them into values with `at`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from graphrec_torch.errors import InputError, check_choice, check_number

DIGITS = 3  # of a value that a search proposes, so that it is easy to read and to type


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, both included.

    With `log`, they are spread evenly in their logarithm. With `whole`, they are whole numbers;
    a search sets that itself for a parameter that is an `int`.

    >>> Range(1, 100, log=True).at(0.5)
    10.0
    """

    low: float
    high: float
    log: bool = False
    whole: bool = False

    def __post_init__(self) -> None:
        check_number("A range's low", self.low)
        check_number("A range's high", self.high, self.low)
        check_choice("A range's log", self.log, (True, False))
        if self.log and self.low <= 0:
            raise InputError(f"A range with log must start above 0, not at {self.low}.")
        if self.whole and not self.has_whole_bounds():
            raise InputError(f"{self.low} and {self.high} must both be whole numbers.")

    def at(self, fraction: float) -> float:
        low, high = self.low, self.high + self.whole  # the last whole number gets a full share
        value = low * (high / low) ** fraction if self.log else low + (high - low) * fraction
        if self.whole:
            return int(min(math.floor(value), self.high))
        if self.log:
            value = rounded(value)
        elif high > low:
            value = round(value, DIGITS - round(math.log10(high - low)))
        return float(min(max(value, low), high))

    def extremes(self) -> Sequence[float]:
        """The values to check, to know what holds for all."""
        return [(int if self.whole else float)(bound) for bound in (self.low, self.high)]

    def has_whole_bounds(self) -> bool:
        return float(self.low).is_integer() and float(self.high).is_integer()


@dataclass(frozen=True)
class OneOf:
    """A few values of any type. A search does best if those that behave alike are neighbours.

    >>> OneOf(["count", "cosine"]).at(0.7)
    'cosine'
    """

    options: Sequence[Any]

    def __post_init__(self) -> None:
        if isinstance(self.options, str) or not isinstance(self.options, Sequence):
            raise InputError(f"OneOf takes a list of values, not {self.options!r}.")
        if not self.options:
            raise InputError("A list of choices cannot be empty.")
        object.__setattr__(self, "options", tuple(self.options))

    def at(self, fraction: float) -> Any:
        return self.options[min(int(fraction * len(self.options)), len(self.options) - 1)]

    def extremes(self) -> Sequence[Any]:
        """All of them, since nothing is known of their order."""
        return self.options


@dataclass(frozen=True)
class Ranks(OneOf):
    """Numbers of eigenvectors for `low_pass`. A search tries those that the graph can afford."""

    options: Sequence[int] = (8, 16, 32, 64, 128, 192, 256, 384, 512)


Space = Mapping[str, Range | OneOf | Sequence[Any] | Mapping[str, float]]
"""Where to look for each parameter. "base.beta" names the `beta` of the algorithm in `base`.

Besides a `Range` or a `OneOf`, an entry may be a `(low, high)` tuple or a mapping such as
`{"low": 1, "high": 100, "log": True}` for a range, or a list for choices.
"""


def as_range(entry: object) -> Range | OneOf:
    """An entry of a `Space`, from any of its forms."""
    match entry:
        case Range() | OneOf():
            return entry
        case tuple() if len(entry) == 2 and not any(isinstance(one, str) for one in entry):
            return Range(*entry)
        case Mapping() if {"low", "high"} <= entry.keys() <= {"low", "high", "log"}:
            return Range(**entry)
        case Sequence() if not isinstance(entry, tuple | str):
            return OneOf(entry)
        case _ if hasattr(entry, "tolist"):  # an array, as from np.logspace
            return as_range(entry.tolist())
    raise InputError(
        "Give a range as (low, high) or as a mapping of low, high and perhaps log, or give "
        f"choices as a list; not {entry!r}."
    )


def rounded(number: float) -> float:
    return float(f"{number:.{DIGITS}g}")
