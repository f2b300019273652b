"""What a search chose, and the evidence."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from graphrec_torch.algorithms import Algorithm, Blend
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.metrics import Metric
from graphrec_torch.tuning import costs
from graphrec_torch.tuning.validation import Validation


@dataclass(frozen=True, eq=False)
class Choice:
    """`table` has the finalists, the best first: the `algorithm`, and its validation metric.

    `validation` says how that part was cut, and `left_out` why some methods were not tried.
    """

    algorithm: Algorithm
    table: pd.DataFrame
    validation: str
    left_out: Mapping[str, str]
    metric: Metric

    @classmethod
    def among(
        cls, finalists: Sequence[Algorithm], validation: Validation, left_out: Mapping[str, str]
    ) -> Self:
        """Measure the finalists in full, on the same users. Of equals, the earlier wins."""
        finalists, hops = list(dict.fromkeys(finalists)), validation.folds[0].hops
        costliest = max(finalists, key=lambda finalist: costs.per_user(finalist, hops))
        final, metric = costs.affordable(validation, costliest, 2 * costs.PASS), validation.metric
        rows, refused = [], {}
        for finalist in finalists:
            try:
                rows.append((finalist, final.measure(finalist)))
            except InputError as error:  # it does not fit the memory
                refused[finalist.name] = str(error)
        if not rows:
            raise InputError(refused[finalists[0].name])
        table = pd.DataFrame(rows, columns=["algorithm", str(metric)])
        table = table.sort_values(
            str(metric), ascending=not metric.higher_is_better, kind="stable", ignore_index=True
        )
        return cls(table["algorithm"][0], table, str(final), {**left_out, **refused}, metric)

    @property
    def overrides(self) -> list[str]:
        """The command line's settings for the algorithm, such as `algo.beta=-0.8`."""
        config = self.algorithm.config()
        name = config.pop("name")
        return [f"algo={name}", *(f"algo.{key}={_typed(value)}" for key, value in config.items())]

    def command(self, *others: str) -> str:
        """A line for a shell that runs the algorithm, with other settings such as the data."""
        return shlex.join(["python", "-m", "graphrec_torch", *self.overrides, *others])

    def report(self) -> str:
        """The validation table, and what was left out."""
        lines = [f"Validation: {self.validation}"]
        if len(self.table):
            lines.append(f"{self.metric!s:>16}  algorithm")
        for algorithm, value in self.table.itertuples(index=False):
            lines.append(f"{self.metric.format(value):>16}  {_short(algorithm)}")
        return "\n".join(lines + [f"Left out {name}: {why}" for name, why in self.left_out.items()])

    def __str__(self) -> str:
        return f"{self.report()}\nChosen: {shlex.join(self.overrides)}"


def _short(algorithm: Algorithm) -> str:
    if not isinstance(algorithm, Blend):
        return str(algorithm)
    pairs = zip(algorithm.weights or (), algorithm.members, strict=True)
    return "Blend: " + " + ".join(f"{weight:g} {member.name}" for weight, member in pairs)


def _typed(value: Any) -> str:
    """A value in Hydra's grammar."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_typed(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_typed, value))}]"
    return "null" if value is None else str(value)
