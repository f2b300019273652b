"""The cuts of the training data into a part to fit on and a part to validate on."""

import contextlib
import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from graphrec_torch.data.foreign import as_frame
from graphrec_torch.engine.runners.panels import LastLayout
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.data import cut_rows, ownerless_edges, with_edges_by_id
from graphrec_torch.evaluation.holdout import Holdout
from graphrec_torch.evaluation.sessions import SessionSplit
from graphrec_torch.evaluation.splits import Cut, LeaveLastOut, RandomSplit, Split, TimeSplit, codes
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.graph.graph import Graph
from graphrec_torch.recommender import Recommender
from graphrec_torch.recommender.arguments import Data

MOST_FOLDS = 3


@dataclass(frozen=True, eq=False)
class TrainingData:
    """A log or a graph that can be cut, and the `recommender` that its parts are fitted with.

    A query-item edge from a matrix has no user. It cannot be held out with the click that made it,
    and would reveal that click. So such a graph loses its queries, and `queries_dropped` says so.
    """

    data: pd.DataFrame | Graph
    recommender: Recommender
    queries_dropped: bool = False

    @classmethod
    def of(cls, data: Data, recommender: Recommender) -> Self:
        data, local = as_frame(data), copy.copy(recommender)
        local.settings = replace(local.settings, cluster=None)  # trials are too small for one
        if isinstance(data, pd.DataFrame):
            return cls(data, with_edges_by_id(local, data))
        graph, local.edges = recommender.graph_of(data), {}  # the graph has those edges now
        if (has_user := ~ownerless_edges(graph)).all():
            return cls(graph, local)
        parts = replace(graph.parts, events=graph.events.filter(has_user).drop_columns("queries"))
        return cls(Graph.of_parts(parts.linked(graph.dtype)), local, queries_dropped=True)

    def check_suits(self, algorithm: Algorithm) -> None:
        if algorithm.needs_queries and self.queries_dropped:
            raise InputError(
                f"{algorithm.name} cannot be validated on a graph of matrices, which does not say "
                "whose search led to a click; give the log instead."
            )

    def folds(
        self, split: Split, sample: int, seed: int, exclude_seen: bool = True
    ) -> list[Holdout]:
        """The split's own cut, and more while they hold at most `sample` users together.

        A random split is repeated with its next seeds. One by time cuts its training part again.
        """

        def fold(data: pd.DataFrame | Graph, split: Split) -> Holdout:
            if isinstance(split, RandomSplit | LeaveLastOut):
                split = _OfSampledUsers(split, sample, seed)
            whole = Holdout.of(data, split, self.recommender, exclude_seen=exclude_seen)
            whole.hops.last_layout = LastLayout()
            return whole.sample(sample, seed)

        folds = [fold(self.data, split)]
        with contextlib.suppress(InputError):  # the earlier rows may be too few to cut again
            for number in range(1, min(MOST_FOLDS, sample // len(folds[0].users))):
                if isinstance(split, RandomSplit):
                    folds.append(fold(self.data, replace(split, seed=split.seed + number)))
                elif isinstance(split, TimeSplit | LeaveLastOut | SessionSplit):
                    folds.append(fold(folds[-1].searchable, split))
        return folds


@dataclass(frozen=True)
class _OfSampledUsers:
    """A split in which only `sample` users give up rows, so that the graph stays nearly whole.

    It does not suit a cut at one moment, where the other users' rows would reveal the future.
    """

    split: Split
    sample: int
    seed: int

    def __call__(self, log: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        return self.with_histories(log)[:2]

    def with_histories(self, log: pd.DataFrame) -> Cut:
        whole = cut_rows(log, self.split)
        users = codes(whole.test["user_id"])
        if users.max() < self.sample:
            return whole
        sampled = np.random.default_rng(self.seed).permutation(users.max() + 1)[users] < self.sample
        held = whole.test[sampled]
        if whole.history is None:
            return Cut(pd.concat([whole.train, whole.test[~sampled]]), held)

        def theirs(rows: pd.DataFrame) -> pd.Series:
            return rows["user_id"].isin(held["user_id"])

        others = [rows[~theirs(rows)] for rows in (whole.history, whole.test)]
        history = whole.history[theirs(whole.history)]
        train = pd.concat([whole.train[theirs(whole.train)], *others])
        return Cut(train, held, history, pd.concat([history, *others]))

    def validation(self) -> Self:
        return self
