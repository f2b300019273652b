"""One split of a log, made ready for measuring any number of algorithms on it."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.data.log import as_log
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.evaluation.alignment import KnownIds
from graphrec_torch.evaluation.candidates import CandidateLike, as_candidate
from graphrec_torch.evaluation.data import Data, cut, log_or_graph, rows_to_test, with_edges_by_id
from graphrec_torch.evaluation.measurement import Measurement
from graphrec_torch.evaluation.metrics import Metric, MetricLike, parse_metrics
from graphrec_torch.evaluation.ranking import rank_scores
from graphrec_torch.evaluation.scorecard import Scorecard
from graphrec_torch.evaluation.scores import Scores
from graphrec_torch.evaluation.splits import GivenTest, Split, is_click
from graphrec_torch.formula.hops import Hops
from graphrec_torch.graph.graph import Graph
from graphrec_torch.graph.vocabulary import Vocabulary
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.recommender import Chooser, Recommender
from graphrec_torch.recommender.model import Model
from graphrec_torch.threads import thread_limit

CHEN_CLICKS = 10, 50
Progress = Callable[[int, int], object]  # takes the work done, and its total


class Holdout:
    """The training graph, and the test pairs of the users who can be evaluated.

    Those are the users with a click or a search in training, and a test pair that is not in
    training. `clicks=(10, 50)` narrows them to users with so many distinct items on both sides.
    Each side is a log, a `Graph` or a matrix; a test matrix is in the training graph's positions.
    `recommender` supplies the device, the engine's settings and the way a log becomes a graph.

    Items that only the test rows have come last in the graph, without edges. `users` holds
    positions in the graph; `targets` and `seen` have a row for each of them.
    """

    def __init__(
        self,
        train: Data,
        test: Data,
        recommender: Recommender | None = None,
        *,
        clicks: Sequence[int] | None = None,
    ):
        self.recommender = recommender or Recommender()
        self.train = log_or_graph(train, self.recommender)
        test = rows_to_test(test, self.train)
        self.split: Split = GivenTest(test[:0])  # a chooser must not get the test rows
        low, high = _bounds(clicks)
        test = as_log(test, timestamp=False)
        (user_ids, users, _), (item_ids, items, _) = (
            Vocabulary.encode(test[column]) for column in ("user_id", "item_id")
        )
        graph = self.recommender.graph_of(self.train)
        given = self.train if isinstance(self.train, Graph) else graph  # further edges add nodes
        test_ids = {"users": user_ids, "items": item_ids}
        self._ids = KnownIds(given.parts.layers, test_ids, isinstance(self.train, Graph))
        graph = graph.with_items(item_ids.array)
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
        log: Data,
        split: Split,
        recommender: Recommender | None = None,
        *,
        clicks: Sequence[int] | None = None,
    ) -> Self:
        """Cut the data. A chooser that is measured here learns how, to cut its validation alike."""
        recommender = recommender or Recommender()
        data = log_or_graph(log, recommender)
        if isinstance(data, pd.DataFrame) and not isinstance(split, GivenTest):
            recommender = with_edges_by_id(recommender, data)
        holdout = cls(*cut(data, split), recommender, clicks=clicks)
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
        algorithm: CandidateLike,
        metrics: Iterable[MetricLike] | MetricLike | None = None,
        k: int = 10,
        progress: Progress | None = None,
    ) -> Measurement:
        """The metrics given, or all. `k` is for those that do not name their own."""
        card, choice = self.scorecard(parse_metrics(metrics, k)), None
        candidate, report = as_candidate(algorithm), progress or (lambda done, total: None)
        if isinstance(candidate, pd.DataFrame):
            raise InputError("Give a table of recommendations to evaluate, not to a Holdout.")
        if isinstance(candidate, Scores):
            with thread_limit(self.recommender.settings.threads):
                rank_scores(candidate, self._ids, card, self.recommender.settings, report)
            return card.measurement(self.users_skipped)
        if isinstance(candidate, Chooser):
            chooser = candidate
            if hasattr(candidate, "for_split"):
                chooser = candidate.for_split(self.split)
            choice = chooser.resolve(self.train, self.recommender)
            candidate = choice.algorithm
        model = Model(Algorithm.from_config(candidate), self.hops)
        profiles, count = model.profiles(self.users), len(self.users)
        total = count * (card.needs_ranks + bool(card.depth))
        if card.needs_ranks:
            ranks = []
            for first, block in model.engine.ranks(profiles, self.targets, self.seen):
                report(first, total)
                ranks.append(block)
            card.add_ranks(torch.cat(ranks))
        if card.depth:
            for first, items, _ in model.engine.top_k(profiles, card.depth, self.seen):
                report(total - count + first, total)
                card.add_lists(items)
        found = card.measurement(self.users_skipped)
        return replace(found, algorithm=model.algorithm, choice=choice)

    def judge(self, metrics: Sequence[Metric], lists: Iterable[tuple[int, Tensor]]) -> Measurement:
        """Measure lists from anywhere: blocks in the users' order, each with its first row."""
        card = self.scorecard(metrics)
        for _, items in lists:
            card.add_lists(items)
        return card.measurement(self.users_skipped)

    def scorecard(self, metrics: Sequence[Metric]) -> Scorecard:
        return Scorecard(metrics, self.hops, self.users, self.targets, self.seen)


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
    row_indices = rows.row_indices()
    keys = row_indices * rows.width + rows.indices
    barred = torch.cat([others.row_indices() * rows.width + others.indices, keys.new_tensor([-1])])
    kept = barred[torch.searchsorted(barred[:-1], keys)] != keys
    return Csr.from_sorted(row_indices[kept], rows.indices[kept], None, len(rows), rows.width)
