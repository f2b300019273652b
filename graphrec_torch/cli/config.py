"""The settings of one run, as plain data."""

import copy
import functools
import operator
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from graphrec_torch.errors import InputError


class Config:
    """Settings read as `config.k` or `config.data.path`. Values are plain: no Hydra types.

    `task` names the task, and `experiment` the experiment if there is one. `given` holds the keys
    typed on the command line, such as "algo" and "data.path". What a task puts in `resources` is
    closed when the run ends.
    """

    def __init__(self, values: dict[str, Any], given: Iterable[str] = ()):
        self._values, self.given, self.resources = values, tuple(given), ExitStack()

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self._values:
            raise AttributeError(key)
        value = self._values[key]
        return Config(value) if isinstance(value, dict) else value

    def set(self, key: str, value: Any) -> None:
        """Replace the value of a dotted key."""
        *parents, name = key.split(".")
        functools.reduce(operator.getitem, parents, self._values)[name] = value

    def to_dict(self) -> dict[str, Any]:
        """Everything, as nested dictionaries that JSON can hold."""
        return copy.deepcopy(self._values)

    def typed(self, *keys: str) -> list[str]:
        """Those of `keys` that the command line gave. "algo" covers "algo.beta" too."""
        return [key for key in self.given if key in keys or key.partition(".")[0] in keys]

    def refuse(self, *keys: str, because: str) -> None:
        """Stop if the command line gave one of `keys`, which this run would ignore."""
        for key in self.typed(*keys):
            raise InputError(f"{key} would have no effect, because {because}. Remove it.")
