"""What a search chose, and the evidence."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import pandas as pd

from graphrec_torch.algorithms import Algorithm, Blend
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.metrics import Metric
from graphrec_torch.tuning import costs
from graphrec_torch.tuning.pruning import with_pruned
from graphrec_torch.tuning.validation import Validation

# Text that Hydra reads as the same text without quotes.
_PLAIN_WORD = re.compile(r"(?!(null|true|false|inf|nan)$)[a-z_][\w.]*", re.IGNORECASE | re.ASCII)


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
        cls,
        finalists: Sequence[Algorithm],
        validation: Validation,
        left_out: Mapping[str, str],
        may_prune: bool = False,
    ) -> Self:
        """Measure the finalists in full, on the same users. Of equals, the earlier wins.

        With `may_prune`, a cut of one to each item's neighbours wins if it is as good as the best.
        """
        if not (finalists := list(dict.fromkeys(finalists))):
            raise _all_left_out(left_out)
        costliest = max(finalists, key=lambda finalist: finalist.cost(validation.hops))
        final, metric = (
            costs.narrowed_to(validation, costliest, costs.FINALIST_WORK),
            validation.metric,
        )
        rows, refused = [], {}
        for finalist in finalists:
            try:
                rows.append((finalist, final.measure(finalist)))
            except InputError as error:  # it lacks memory, or edges that it walks
                refused[finalist.name] = str(error)
        if not rows:
            raise _all_left_out({**refused, **left_out})
        rows.sort(key=lambda row: -row[1] if metric.higher_is_better else row[1])
        if may_prune:
            rows = with_pruned(rows, final)
        table = pd.DataFrame(rows, columns=["algorithm", str(metric)])
        return cls(table["algorithm"][0], table, str(final), {**refused, **left_out}, metric)

    @property
    def overrides(self) -> list[str]:
        """The command line's settings for the algorithm, such as `algo.beta=-0.8`."""
        config = self.algorithm.config()
        name = config.pop("name")
        return [
            f"algo={name}",
            *(f"algo.{key}={_as_override(value)}" for key, value in config.items()),
        ]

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


def _all_left_out(reasons: Mapping[str, str]) -> InputError:
    return InputError(" ".join(f"Left out {name}: {why}" for name, why in reasons.items()))


def _short(algorithm: Algorithm) -> str:
    if not isinstance(algorithm, Blend):
        return str(algorithm)
    return "Blend: " + " + ".join(_name(member) for _, member in algorithm.terms())


def _name(algorithm: Algorithm) -> str:
    return " over ".join(part.name for part in algorithm.parts())


def _as_override(value: object) -> str:
    """A value in Hydra's grammar."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_as_override(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_as_override, value))}]"
    if isinstance(value, str) and not _PLAIN_WORD.fullmatch(value):
        return "'" + re.sub(r"(\\*)('|$)", _escaped, value) + "'"
    return "null" if value is None else str(value)


def _escaped(match: re.Match[str]) -> str:
    """Within quotes, a quote takes a backslash, and backslashes double before any quote."""
    return 2 * match[1] + (match[2] and "\\'")
