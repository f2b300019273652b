"""The settings of one run, once Hydra has composed and resolved them."""

import copy
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from graphrec_torch.errors import InputError


class Config:
    """Read as `config.k` or `config.data.path`. Values are plain, as the library needs them.

    `given` holds the keys that the user set, on the command line or in a file, such as "algo" and
    "data.path". What a task puts in `resources` is closed when the run ends.
    """

    def __init__(self, values: dict[str, Any], given: Iterable[str] = ()):
        self._values, self.given, self.resources = values, tuple(given), ExitStack()

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self._values:
            raise AttributeError(key)
        value = self._values[key]
        return Config(value) if isinstance(value, dict) else value

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._values)

    def given_among(self, *keys: str) -> list[str]:
        """Those of `keys` that the user set. "algo" covers "algo.beta" too."""
        starts = tuple(f"{key}." for key in keys)
        return [key for key in self.given if f"{key}.".startswith(starts)]

    def refuse(self, *keys: str, because: str) -> None:
        """Stop if the user set one of `keys`, which this run would ignore."""
        for key in self.given_among(*keys):
            raise InputError(f"{key} would have no effect, because {because}. Remove it.")
