"""The results of `evaluate`: means over splits, and differences from the baseline."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from graphrec_torch.evaluation.intervals import paired_margin
from graphrec_torch.evaluation.measurement import Measurement, mean_curves
from graphrec_torch.evaluation.record import Json, Setup


@dataclass(frozen=True)
class Evaluation:
    """For each algorithm's label, a `Measurement` for each split. The first is the baseline."""

    measurements: dict[str, list[Measurement]]
    setup: Setup
    splits: Sequence[str] = ()

    def __getitem__(self, key: str) -> Any:
        """An algorithm's metrics by its label. A lone algorithm's are also found by name.

        That is a dict of numbers for a label, and a number for a metric.
        """
        if key in self.measurements:
            return self._flat(self.measurements[key])
        if key not in (found := self.to_dict()):
            raise KeyError(f"{key} is none of {', '.join({**self.measurements, **found})}")
        return found[key]

    def to_dict(self) -> dict[str, Any]:
        """One flat object of metrics, or for several algorithms one under each label.

        Several splits give means, and add `METRIC_std`. Each algorithm after the first adds
        `METRIC_diff`, its difference from the first, and `METRIC_diff_low` and `_high`, the paired
        95% interval of that. `empty_lists` counts the users who got no item, if any did.
        """
        found = {label: self._flat(runs) for label, runs in self.measurements.items()}
        return found if len(found) > 1 else next(iter(found.values()))

    def to_frame(self) -> pd.DataFrame:
        """A row of metrics for each algorithm."""
        rows = {label: _means(runs) for label, runs in self.measurements.items()}
        frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis("algorithm")
        return frame.fillna({"empty_lists": 0})

    def by_split(self) -> pd.DataFrame:
        """A row of metrics for each algorithm on each period of a backtest, or each repeat."""
        return pd.DataFrame(self.split_records())

    def split_records(self) -> list[dict[str, str | float]]:
        """The rows of `by_split`, as JSON data."""
        return [
            {"split": split, "algorithm": label, **runs[number].to_dict()}
            for number, split in enumerate(self.splits)
            for label, runs in self.measurements.items()
        ]

    def curves(self) -> pd.DataFrame:
        """`algorithm, k, hits, precision, recall` for every k measured, as means over splits."""
        return mean_curves(self.measurements)

    def record(self, name: str | None = None) -> dict[str, Json]:
        """How these results were made, as JSON data. `name` is what to call the data.

        The keys are `algorithms`, `data`, `split`, `seed`, `repeats`, `sample`, `clicks`, `device`
        and `versions`. After a search, `chosen` has the algorithm that it chose on each split.
        `exclude_seen`, `unknown` and `fill` are there if they differ from their defaults.
        """
        return self.setup.record(self.measurements, name)

    def __repr__(self) -> str:
        return self.to_frame().to_string()

    def _flat(self, runs: list[Measurement]) -> dict[str, float]:
        baseline = next(iter(self.measurements.values()))
        flat, theirs = _means(runs), _means(baseline)
        for metric in runs[0].estimates:
            if len(runs) > 1:
                flat[f"{metric}_std"] = statistics.stdev(run[metric] for run in runs)
            if runs is not baseline and metric in theirs:
                difference = flat[f"{metric}_diff"] = flat[metric] - theirs[metric]
                sides = ([run.estimates[metric] for run in side] for side in (runs, baseline))
                if (margin := paired_margin(*sides)) is not None:
                    flat[f"{metric}_diff_low"] = difference - margin
                    flat[f"{metric}_diff_high"] = difference + margin
        return flat


def _means(runs: list[Measurement]) -> dict[str, float]:
    found = [run.to_dict() for run in runs]  # a period without new users has no figures for them
    keys = dict.fromkeys(key for run in found for key in run)
    means = {key: statistics.mean(run[key] for run in found if key in run) for key in keys}
    empty = statistics.mean(run.empty_lists for run in runs)
    return means | {"empty_lists": empty} if empty else means
