"""The errors that a user can put right. The command line prints them as one line."""

import math
from collections.abc import Collection
from numbers import Integral, Real


class InputError(ValueError):
    """A file, id or setting is wrong. The message names the cause and the way out."""


class UnknownIdError(InputError, KeyError):
    """A user, item or query is not in the graph."""

    __str__ = InputError.__str__  # KeyError would print the message in quotes


def check_number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> None:
    """Refuse anything but a finite number from `low` to `high`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and low <= number <= high:
            return
    raise InputError(f"{name} must be a finite number{_range(low, high)}, not {value!r}.")


def check_whole(name: str, value: object, low: int, high: float = math.inf) -> None:
    """Refuse anything but a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number{_range(low, high)}, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Refuse anything but one of `choices`."""
    if value not in list(choices):
        listed = ", ".join("null" if choice is None else str(choice) for choice in choices)
        raise InputError(f"{name} must be one of {listed}; not {value!r}.")


def _range(low: float, high: float) -> str:
    if high < math.inf:
        return f" from {low} to {high}"
    return f" of at least {low}" if low > -math.inf else ""
