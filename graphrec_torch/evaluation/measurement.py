"""What one algorithm achieved on one split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.evaluation.intervals import Estimate
from graphrec_torch.evaluation.metrics import Metric


@dataclass(frozen=True)
class Measurement:
    """`measurement["recall@20"]` is a number. `metrics` and `estimates` have the same keys."""

    metrics: dict[str, Metric]
    estimates: dict[str, Estimate]
    hits_by_rank: np.ndarray
    users: int
    users_skipped: int
    test_pairs: int
    empty_lists: int = 0
    algorithm: Algorithm | None = None
    choice: object = None  # what a chooser found
    groups: dict[str, "Measurement"] = field(default_factory=dict)  # "returning" and "new" users

    def __getitem__(self, metric: Metric | str) -> float:
        return self.to_dict()[str(metric)]

    def to_dict(self) -> dict[str, float]:
        values = {name: estimate.value for name, estimate in self.estimates.items()}
        values |= {"users": self.users, "users_skipped": self.users_skipped}
        values |= {"users_returning": 0, "users_new": 0} if self.groups else {}
        for name, group in self.groups.items():
            values |= {f"{key}_{name}": group[key] for key in (*group.estimates, "users")}
        return values

    def curve(self) -> pd.DataFrame:
        """`k, hits, precision, recall` for every k measured, pooled over users as in Chen et al."""
        hits = self.hits_by_rank.cumsum()
        k = np.arange(1, len(hits) + 1)
        pooled = {"precision": hits / (k * self.users), "recall": hits / self.test_pairs}
        return pd.DataFrame({"k": k, "hits": hits} | pooled)


def mean_curves(measurements: Mapping[str, Sequence[Measurement]]) -> pd.DataFrame:
    """Each algorithm's curve under its label, as a mean over its splits."""
    curves = {
        label: pd.concat([run.curve() for run in runs]).groupby("k").mean()
        if len(runs) > 1
        else runs[0].curve().set_index("k")
        for label, runs in measurements.items()
    }
    return pd.concat(curves, names=["algorithm"]).reset_index()
