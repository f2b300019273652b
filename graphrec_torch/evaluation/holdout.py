"""One split of a log, made ready for measuring any number of algorithms on it."""

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.data.log import as_log
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.evaluation.metrics import (
    Estimate,
    Metric,
    Scorecard,
    parse_metrics,
    ranking_score,
)
from graphrec_torch.evaluation.splits import GivenTest, Split, is_click
from graphrec_torch.formula.hops import Hops
from graphrec_torch.graph.graph import Graph
from graphrec_torch.graph.vocabulary import Vocabulary
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.recommender import Chooser, Recommender
from graphrec_torch.recommender.model import Model

CHEN_CLICKS = 10, 50
Progress = Callable[[int, int], object]  # takes the work done, and its total


@dataclass(frozen=True)
class Measurement:
    """What one algorithm achieved on one split. `measurement["recall@20"]` is a number."""

    estimates: dict[str, Estimate]
    hits_by_rank: np.ndarray
    users: int
    users_skipped: int
    test_pairs: int
    empty_lists: int = 0
    algorithm: Algorithm | None = None
    choice: Any = None  # what a chooser found

    def __getitem__(self, metric: str) -> float:
        return self.to_dict()[metric]

    def to_dict(self) -> dict[str, float]:
        values = {name: estimate.value for name, estimate in self.estimates.items()}
        return values | {"users": self.users, "users_skipped": self.users_skipped}

    def curve(self) -> pd.DataFrame:
        """`k, hits, precision, recall` for every k measured, pooled over users as in Chen et al."""
        hits = self.hits_by_rank.cumsum()
        k = np.arange(1, len(hits) + 1)
        pooled = {"precision": hits / (k * self.users), "recall": hits / self.test_pairs}
        return pd.DataFrame({"k": k, "hits": hits} | pooled)


class Holdout:
    """The training graph, and the test pairs of the users who can be evaluated.

    Those are the users with a click or a search in training, and a test pair that is not in
    training. `clicks=(10, 50)` narrows them to users with so many distinct items on both sides.
    `recommender` supplies the device, the engine's settings and the way a log becomes a graph.

    Items that only the test rows have come last in the graph, without edges. `users` holds
    positions in the graph; `targets` and `seen` have a row for each of them.
    """

    def __init__(
        self,
        train: pd.DataFrame | Graph,
        test: pd.DataFrame,
        recommender: Recommender | None = None,
        *,
        clicks: Sequence[int] | None = None,
    ):
        self.train, self.recommender = train, recommender or Recommender()
        self.split: Split = GivenTest(test[:0])  # a chooser must not get the test rows
        low, high = _bounds(clicks)
        test = as_log(test, timestamp=False)
        (user_ids, users, _), (item_ids, items, _) = (
            Vocabulary.encode(test[column]) for column in ("user_id", "item_id")
        )
        graph = self.recommender.graph_of(train).with_items(item_ids.array)
        self.graph, self.hops = graph, Hops(graph, settings=self.recommender.settings)

        clicked = is_click(test, items)
        users = graph.find("users", user_ids.array)[users[clicked]]
        items = graph.find("items", item_ids.array)[items[clicked]]
        pairs = torch.from_numpy(np.stack([users, items])[:, users >= 0]).to(graph.device)
        history = self.hops.user_item.rows().with_values(None)
        tested = Csr.from_pairs(pairs[0], pairs[1], len(history), history.width)
        targets = _without(tested, history)

        active = history.lengths() > 0
        if graph.user_query is not None:
            active[graph.user_query.indices()[0]] = True
        for side in (history, tested):
            active &= (side.lengths() >= low) & (side.lengths() <= high)
        self.users = (active & (targets.lengths() > 0)).nonzero()[:, 0]
        if not len(self.users):
            among = f" among those with {low} to {high} clicks on both sides" if clicks else ""
            raise InputError(
                f"No user{among} has both training rows and a new item in the test rows. "
                "Check that both use the same ids, or choose another split."
            )
        self.users_skipped = len(user_ids) - len(self.users)
        self.targets, self.seen = targets.take(self.users), history.take(self.users)

    @classmethod
    def of(
        cls,
        log: pd.DataFrame,
        split: Split,
        recommender: Recommender | None = None,
        *,
        clicks: Sequence[int] | None = None,
    ) -> Self:
        """Cut a log. A chooser that is measured here learns how, to cut its validation alike."""
        holdout = cls(*split(log), recommender, clicks=clicks)
        if not isinstance(split, GivenTest):
            holdout.split = split
        return holdout

    def sample(self, count: int | None, seed: int = 0) -> Self:
        """The same split with at most `count` of its users. The two share their hops."""
        if count is not None:
            check_whole("sample", count, 1)
            check_whole("seed", seed, 0)
        if count is None or count >= len(self.users):
            return self
        drawn = np.sort(np.random.default_rng(seed).choice(len(self.users), count, replace=False))
        rows, part = torch.from_numpy(drawn).to(self.graph.device), copy.copy(self)
        part.users = self.users[rows]
        part.targets, part.seen = self.targets.take(rows), self.seen.take(rows)
        return part

    def measure(
        self,
        algorithm: Algorithm | Chooser | str,
        metrics: Iterable[str] | str | None = None,
        k: int = 10,
        progress: Progress | None = None,
    ) -> Measurement:
        """The metrics named, or all. `k` is for those that do not name their own."""
        chosen, choice = parse_metrics(metrics, k), None
        if isinstance(algorithm, Chooser):
            chooser = algorithm
            if hasattr(algorithm, "for_split"):
                chooser = algorithm.for_split(self.split)
            choice = chooser.resolve(self.train, self.recommender)
            algorithm = choice.algorithm
        model = Model(Algorithm.from_config(algorithm), self.hops)
        profiles, depth = model.profiles(self.users), max(metric.k for metric in chosen)
        ranked, count = any(not metric.k for metric in chosen), len(self.users)

        def blocks(results: Iterable[tuple[Any, ...]], done: int) -> Iterator[tuple[int, Tensor]]:
            for first, block, *_ in results:
                if progress:
                    progress(done + first, count * (ranked + bool(depth)))
                yield first, block

        places = None
        if ranked:
            results = model.engine.ranks(profiles, self.targets, self.seen)
            places = torch.cat([block for _, block in blocks(results, 0)]).to(self.graph.device)
        lists = model.engine.top_k(profiles, depth, self.seen) if depth else ()
        found = self.judge(chosen, blocks(lists, count * ranked), places)
        return replace(found, algorithm=model.algorithm, choice=choice)

    def judge(
        self,
        metrics: Sequence[Metric],
        lists: Iterable[tuple[int, Tensor]],
        places: Tensor | None = None,
    ) -> Measurement:
        """Measure blocks of lists from anywhere, and the places of the targets."""
        degrees = self.hops.user_item.counts(incoming=True)
        card = Scorecard(metrics, self.targets, degrees, len(self.graph.ids("users")))
        for first, items in lists:
            card.add(first, items.to(self.graph.device))
        estimates = {}
        for metric in metrics:
            if metric.k:
                estimates[str(metric)] = card.estimate(metric)
            elif places is not None:
                estimates[str(metric)] = ranking_score(places, self.targets, self.seen)
        by_rank = card.hits_by_rank() if card.depth else np.zeros(0, np.int64)
        counts = len(self.users), self.users_skipped, len(self.targets.indices)
        return Measurement(estimates, by_rank, *counts, card.empty_lists())


def _bounds(clicks: Sequence[int] | None) -> tuple[int, int]:
    most = torch.iinfo(torch.int32).max
    if clicks is None:
        return 0, most
    if not isinstance(clicks, Sequence) or len(clicks) != 2:
        raise InputError(f"clicks must be a least and a most, such as [10,50]; not {clicks!r}.")
    check_whole("The least of clicks", clicks[0], 0, most)
    check_whole("The most of clicks", clicks[1], clicks[0], most)
    return clicks[0], clicks[1]


def _without(rows: Csr, others: Csr) -> Csr:
    owners = rows.row_indices()
    keys = owners * rows.width + rows.indices
    barred = torch.cat([others.row_indices() * rows.width + others.indices, keys.new_tensor([-1])])
    kept = barred[torch.searchsorted(barred[:-1], keys)] != keys
    return Csr.from_sorted(owners[kept], rows.indices[kept], None, len(rows), rows.width)
