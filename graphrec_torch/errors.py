"""The errors that a user can put right. The command line prints them as one line."""

import math
import sys
from collections.abc import Collection
from decimal import Decimal
from numbers import Integral, Real

LARGEST_WHOLE = 2**63 - 1  # what torch, NumPy and Arrow can hold


class InputError(ValueError):
    """A file, id or setting is wrong. The message names the cause and the way out."""


class UnknownIdError(InputError, KeyError):
    """A user, item or query is not in the graph."""

    __str__ = InputError.__str__  # KeyError would print the message in quotes


def check_number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> None:
    """Refuse anything but a finite number from `low` to `high`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        too_large = isinstance(value, int) and abs(value) > sys.float_info.max
        if not too_large and math.isfinite(value) and low <= float(value) <= high:
            return
    raise InputError(f"{name} must be a finite number{_range(low, high)}, not {_shown(value)}.")


def check_whole(name: str, value: object, low: int, high: float = math.inf) -> None:
    """Refuse anything but a whole number from `low` to `high` that fits in 64 bits."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        if int(value) > LARGEST_WHOLE:
            high = min(high, LARGEST_WHOLE)
        if low <= int(value) <= high:
            return
    raise InputError(f"{name} must be a whole number{_range(low, high)}, not {_shown(value)}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse anything but one of `choices`."""
    if value not in list(choices):
        listed = ", ".join("null" if choice is None else str(choice) for choice in choices)
        raise InputError(f"{name} must be one of {listed}; not {_shown(value)}.")


def _shown(value: object) -> str:
    """A huge number's digits would fill the screen, and Python refuses to print the longest."""
    return f"{Decimal(value):.3g}" if isinstance(value, int) and abs(value) > 1e30 else repr(value)


def _range(low: float, high: float) -> str:
    if high < math.inf:
        return f" from {low} to {high}"
    return f" of at least {low}" if low > -math.inf else ""
