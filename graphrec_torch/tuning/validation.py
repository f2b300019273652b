"""The validation part of the training data, and what an algorithm achieves on it."""

import contextlib
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Self

import numpy as np
import pandas as pd

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.data.reading.columns import NoColumnError
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.holdout import Holdout
from graphrec_torch.evaluation.measurement import Measurement
from graphrec_torch.evaluation.metrics import Metric
from graphrec_torch.evaluation.splits import (
    LATEST_SHARE,
    GivenTest,
    LeaveLastOut,
    RandomSplit,
    Split,
    TimeSplit,
    check_split,
    codes,
)
from graphrec_torch.graph.graph import Graph
from graphrec_torch.recommender import Recommender

FOLDS = 3  # at most, where one cut has few users
RETURNING_USERS = 300  # with fewer, a cut by time is too noisy to be the default


@dataclass(frozen=True, eq=False)
class Validation:
    """One cut of the training data, or a few if it has few users.

    `effort` scales the work that a search may spend on it. `why_random` says why the default
    did not cut by time.
    """

    folds: list[Holdout]
    metric: Metric
    split: Split
    seed: int
    effort: float = 1
    why_random: str = ""

    @classmethod
    def of(
        cls,
        data: pd.DataFrame | Graph,
        recommender: Recommender,
        split: Split | None,
        metric: Metric,
        sample: int,
        seed: int,
    ) -> "Validation":
        """Cut by `split`. Without one, cut off the latest rows, or else random pairs."""
        log, local = _rows_of(data, recommender)

        def cut(split: Split) -> Validation:
            return cls(_folds(log, split, local, sample, seed), metric, split, seed)

        if split is not None:
            check_split(split)
            return cut(split)
        try:
            by_time = cut(TimeSplit(share=LATEST_SHARE))
        except NoColumnError:
            why = "The data has no times."
        except InputError as error:
            why = str(error)
        else:
            if (users := len(by_time.folds[0].users)) >= min(RETURNING_USERS, sample):
                return by_time
            why = f"Only {users} users return in {by_time.split}."
        return replace(cut(RandomSplit(seed=seed)), why_random=why)

    @property
    def users(self) -> int:
        return sum(len(fold.users) for fold in self.folds)

    def narrowed(self, users: float) -> Self:
        """The same cuts, with about so many users at most."""
        if users >= self.users:
            return self
        each = max(int(users) // len(self.folds), 1)
        return replace(self, folds=[fold.sample(each, self.seed) for fold in self.folds])

    def measure(self, algorithm: Algorithm) -> float:
        """The metric itself, as a mean over the cuts."""
        return fmean(fold.measure(algorithm, self.metric)[self.metric] for fold in self.folds)

    def merit(self, algorithm: Algorithm) -> float:
        metrics = self.metric.neighbours()
        return self.merit_of([fold.measure(algorithm, metrics) for fold in self.folds])

    def merit_of(self, measurements: list[Measurement]) -> float:
        """The mean of the neighbouring metrics, with the sign that makes higher better."""
        mean = fmean(found.value for one in measurements for found in one.estimates.values())
        return mean if self.metric.higher_is_better else -mean

    def __str__(self) -> str:
        cuts = f" in {len(self.folds)} cuts" if len(self.folds) > 1 else ""
        why = f". Not by time: {self.why_random}" if self.why_random else ""
        return f"{self.split}; {self.users:,} users{cuts}{why}"


def mirrored(test_split: Split) -> Split | None:
    """The split that cuts as `test_split` does. None for given rows, whose origin is unknown."""
    return None if isinstance(test_split, GivenTest) else test_split.validation()


def _rows_of(
    data: pd.DataFrame | Graph, recommender: Recommender
) -> tuple[pd.DataFrame, Recommender]:
    """Rows to cut, and how to run them. Trials are too small to gain from a cluster.

    A graph does not say which search led to a click. Its query edges would give the held-out
    clicks away, so they are left behind.
    """
    weights = recommender.weights
    if isinstance(data, Graph):
        edges, weights = data.user_item.detach().cpu(), "weight"
        users, items = edges.indices().numpy()
        ids = {"user_id": data.users[users], "item_id": data.items[items]}
        data = pd.DataFrame({**ids, weights: edges.values().numpy()})
    settings: dict[str, Any] = vars(recommender.settings) | {"cluster": None}
    settings |= {"weights": weights, "fold_queries": recommender.fold_queries}
    return data, Recommender(device=recommender.device, **settings)


def _folds(
    log: pd.DataFrame, split: Split, recommender: Recommender, sample: int, seed: int
) -> list[Holdout]:
    """The split's own cut, and more while users are few: with its next seeds, or further back."""
    folds = [_fold(log, split, recommender, sample, seed)]
    with contextlib.suppress(InputError):  # the earlier rows may be too few to cut again
        for number in range(1, min(FOLDS, sample // len(folds[0].users))):
            if isinstance(split, RandomSplit):
                again = replace(split, seed=split.seed + number)
                folds.append(_fold(log, again, recommender, sample, seed))
            elif isinstance(split, TimeSplit | LeaveLastOut):
                folds.append(_fold(folds[-1].train, split, recommender, sample, seed))
    return folds


def _fold(
    log: pd.DataFrame, split: Split, recommender: Recommender, sample: int, seed: int
) -> Holdout:
    train, held = split(log)
    users = codes(held["user_id"])
    # Only the sampled users give up rows, so the graph stays close to the one that will be used.
    # After any other cut, the others' rows could be a sight of the future.
    if isinstance(split, RandomSplit | LeaveLastOut) and users.max() >= sample:
        sampled = np.random.default_rng(seed).permutation(users.max() + 1)[users] < sample
        train, held = pd.concat([train, held[~sampled]]), held[sampled]
    return Holdout(train, held, recommender).sample(sample, seed)
