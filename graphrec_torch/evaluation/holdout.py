"""One split of a log, made ready for measuring any number of algorithms on it."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.data.foreign import TableLike, as_frame
from graphrec_torch.data.log import as_log
from graphrec_torch.data.reading.kinds import EVENT_WEIGHT
from graphrec_torch.engine import Engine
from graphrec_torch.engine.transfer import on_host
from graphrec_torch.errors import InputError, check_choice, check_whole
from graphrec_torch.evaluation.alignment import KnownIds
from graphrec_torch.evaluation.candidates import CandidateLike, as_candidate
from graphrec_torch.evaluation.data import Data, cut, log_or_graph, rows_to_test, with_edges_by_id
from graphrec_torch.evaluation.measurement import Measurement
from graphrec_torch.evaluation.metrics import Metric, MetricLike, parse_metrics
from graphrec_torch.evaluation.protocols import kind_of
from graphrec_torch.evaluation.ranking import rank_scores
from graphrec_torch.evaluation.scorecard import Scorecard
from graphrec_torch.evaluation.scores import Scores
from graphrec_torch.evaluation.splits import GivenTest, Split, is_click
from graphrec_torch.formula.histories import Histories, InGraph, InOtherLog
from graphrec_torch.formula.hops import Hops
from graphrec_torch.graph.graph import Graph
from graphrec_torch.graph.vocabulary import Vocabulary
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.recommender import Chooser, Recommender
from graphrec_torch.recommender.arguments import Progress
from graphrec_torch.recommender.listing import Filler
from graphrec_torch.recommender.model import FALLBACKS, Model
from graphrec_torch.threads import thread_limit

CHEN_CLICKS = 10, 50


class Holdout:
    """The training graph, and the test pairs of the users who can be evaluated.

    Those are the users with a click or a search in training, and a test pair that is not in
    training. `clicks=(10, 50)` narrows them to users with so many distinct items on both sides.
    Each side is a log, a `Graph` or a matrix; a test matrix is in the training graph's positions.
    `recommender` supplies the device, the engine's settings and the way a log becomes a graph.

    With `exclude_seen=False`, a user's own items are targets too, and may be listed. With a
    `history`, the test users' profiles and seen items come from that log, and the graph is
    unchanged. `unknown` ("popular" or "trending") counts new users in, with that list. `fill`
    names such a list to pad the short ones.

    Items that only the test rows have come last in the graph, without edges. `users` holds
    positions in the graph, or -1 for those outside it; new users come last. `user_ids`, `targets`
    and `seen`, the items that may not be listed, have an entry or a row for each of them.
    """

    def __init__(
        self,
        train: Data,
        test: Data,
        recommender: Recommender | None = None,
        *,
        clicks: Sequence[int] | None = None,
        exclude_seen: bool = True,
        history: TableLike | None = None,
        unknown: str = "skip",
        fill: str | None = None,
    ):
        check_serving(exclude_seen, unknown, fill)
        self.exclude_seen, self.unknown, self.fill = exclude_seen, unknown, fill
        self.recommender = recommender or Recommender()
        self.train = self.searchable = log_or_graph(train, self.recommender)
        test = rows_to_test(test, self.train)
        self._split: Split = GivenTest(test, history)
        low, high = _bounds(clicks)
        test = as_log(test, timestamp=False)
        (user_ids, users, _), (item_ids, items, _) = (
            Vocabulary.encode(test[column]) for column in ("user_id", "item_id")
        )
        graph = self.recommender.graph_of(self.train)
        given = self.train if isinstance(self.train, Graph) else graph  # further edges add nodes
        test_ids = {"users": user_ids, "items": item_ids}
        self._ids = KnownIds(given.parts.layers, test_ids, isinstance(self.train, Graph))
        self.graph = graph.with_items(item_ids.array)
        self.hops = self._logged = Hops(self.graph, settings=self.recommender.settings)
        if history is not None:  # read before the test's items are added, as it would be served
            logged = graph.of_other_users(as_log(as_frame(history)))[0]
            self._logged = Hops(logged.with_items(item_ids.array))

        # Until the users are chosen, there is a row for each user of the test rows.
        clicked = is_click(test, items) & (users >= 0)
        for name in {graph.weights, EVENT_WEIGHT} & set(test.columns) - {"count"}:  # as of a return
            clicked &= ~pd.to_numeric(test[name], errors="coerce").le(0).fillna(False).to_numpy(
                bool
            )
        pairs = np.stack([users[clicked], self.graph.find("items", item_ids.array)[items[clicked]]])
        rows, columns = torch.from_numpy(pairs).to(graph.device)
        logged_as = self._logged.graph.find("users", user_ids.array)
        self._positions = torch.from_numpy(logged_as).to(graph.device)
        own = self._logged.user_item.rows().with_values(None).take(self._positions)
        tested = Csr.from_pairs(rows, columns, len(own), own.width)
        self.seen = own if exclude_seen else Csr.empty(len(own), own.width, graph.device)
        self.targets, self.user_ids = _without(tested, self.seen), user_ids.array
        self.users = torch.from_numpy(graph.find("users", user_ids.array)).to(graph.device)

        returns = own.lengths() > 0 if history is None else self._positions >= 0
        if history is None and graph.user_query is not None:
            returns |= torch.isin(self._positions, graph.user_query.indices()[0])
        self._positions = self._positions.masked_fill(~returns, -1)
        counts = self.targets.lengths() > 0
        for side in (own, tested):
            counts &= (side.lengths() >= low) & (side.lengths() <= high)
        groups = [returns] if unknown == "skip" else [returns, ~returns]
        self._keep(torch.cat([(counts & group).nonzero()[:, 0] for group in groups]))
        if not len(self.users):
            among = f" among those with {low} to {high} clicks on both sides" if clicks else ""
            past = "training rows" if history is None else "a history"
            raise InputError(
                f"No user{among} has both {past} and {'a new' if exclude_seen else 'an'} item in "
                "the test rows. Check that both use the same ids, or choose another split."
            )
        self.users_skipped = len(user_ids) - len(self.users)

    @classmethod
    def of(
        cls,
        log: Data,
        split: Split,
        recommender: Recommender | None = None,
        *,
        clicks: Sequence[int] | None = None,
        exclude_seen: bool = True,
        unknown: str = "skip",
        fill: str | None = None,
    ) -> Self:
        """Cut the data. A chooser that is measured here learns how, to cut its validation alike."""
        recommender = recommender or Recommender()
        data = log_or_graph(log, recommender)
        if isinstance(data, pd.DataFrame) and not isinstance(split, GivenTest):
            recommender = with_edges_by_id(recommender, data)
        train, test, history, searchable = cut(data, split)
        holdout = cls(
            train, test, recommender, clicks=clicks, exclude_seen=exclude_seen, history=history,
            unknown=unknown, fill=fill,
        )  # fmt: skip
        holdout._split, holdout.searchable = split, searchable
        return holdout

    @property
    def split(self) -> Split:
        """The kind of test. It holds no test rows, so a chooser may have it."""
        split = self._split
        return kind_of(split, self.train) if isinstance(split, GivenTest) else split

    @property
    def has_own_histories(self) -> bool:
        """Whether the users' histories come from another log than the graph's."""
        return self._logged is not self.hops

    @property
    def new_users(self) -> int:
        return int((self._positions < 0).sum())

    def profiles(self, model: Model) -> Csr:
        """The users' profiles under a model of `hops`."""
        logged = InGraph(self._logged, self._positions)
        known = InGraph(self.hops, self.users)
        histories: Histories = InOtherLog(logged, known) if self.has_own_histories else logged
        return model.profiles(histories)

    def sample(self, count: int | None, seed: int = 0) -> Self:
        """The same split with at most `count` of its users. The two share their hops."""
        if count is not None:
            check_whole("sample", count, 1)
            check_whole("seed", seed, 0)
        if count is None or count >= len(self.users):
            return self
        drawn = np.sort(np.random.default_rng(seed).choice(len(self.users), count, replace=False))
        return copy.copy(self)._keep(torch.from_numpy(drawn).to(self.graph.device))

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
            if self.fill or self.new_users or bool((self.users < 0).any()):
                raise InputError(
                    f"{candidate} cannot be padded, and has no rows for users outside the "
                    "training data. Give its lists as a table."
                )
            with thread_limit(self.recommender.settings.threads):
                rank_scores(candidate, self._ids, card, self.recommender.settings, report)
            return card.measurement(self.users_skipped)
        if isinstance(candidate, Chooser):
            chooser = candidate
            if hasattr(candidate, "for_split"):
                chooser = candidate.for_split(self.split, self.exclude_seen)
            choice = chooser.resolve(self.searchable, self.recommender)
            candidate = choice.algorithm
        model = Model(Algorithm.from_config(candidate), self.hops)
        groups = self._groups()
        cards = {name: part.scorecard(card.metrics) for name, part in groups.items()}
        total, done, ranks = len(self.users) * (card.needs_ranks + bool(card.depth)), 0, []
        for name, part in (groups or {"": self}).items():
            engine, profiles = part._served_by(model)
            if card.needs_ranks:
                blocks = []
                for first, block in engine.ranks(profiles, part.targets, part.seen):
                    report(done + first, total)
                    blocks.append(block)
                ranks.append(torch.cat(blocks))
                if groups:
                    cards[name].add_ranks(ranks[-1])
                done += len(profiles)
            if card.depth:
                for first, items in part._lists(model, engine, profiles, card.depth):
                    report(done + first, total)
                    for each in [card, cards[name]] if groups else [card]:
                        each.add_lists(items)
                done += len(profiles)
        if card.needs_ranks:
            card.add_ranks(torch.cat(ranks))
        apart = {name: own.measurement(0) for name, own in cards.items()}
        found = card.measurement(self.users_skipped)
        return replace(found, algorithm=model.algorithm, choice=choice, groups=apart)

    def judge(self, metrics: Sequence[Metric], lists: Iterable[tuple[int, Tensor]]) -> Measurement:
        """Measure lists from anywhere: blocks in the users' order, each with its first row."""
        card = self.scorecard(metrics)
        for _, items in lists:
            card.add_lists(items)
        return card.measurement(self.users_skipped)

    def scorecard(self, metrics: Sequence[Metric]) -> Scorecard:
        return Scorecard(metrics, self.hops, self.users, self.targets, self.seen)

    def _keep(self, rows: Tensor) -> Self:
        self.users, self._positions = self.users[rows], self._positions[rows]
        self.targets, self.seen = self.targets.take(rows), self.seen.take(rows)
        self.user_ids = self.user_ids.take(rows.cpu().numpy())
        return self

    def _groups(self) -> dict[str, Self]:
        """The returning and the new users, in their order, if new ones count."""
        if self.unknown == "skip":
            return {}
        masks = {"returning": self._positions >= 0, "new": self._positions < 0}
        return {n: copy.copy(self)._keep(m.nonzero()[:, 0]) for n, m in masks.items() if m.any()}

    def _served_by(self, model: Model) -> tuple[Engine, Csr]:
        """The engine and the profiles of one group."""
        if self.new_users:
            return model.fallback(self.unknown), Csr.one_hot(torch.zeros_like(self.users), 1)
        return model.engine, self.profiles(model)

    def _lists(
        self, model: Model, engine: Engine, profiles: Csr, k: int
    ) -> Iterator[tuple[int, Tensor]]:
        blocks = engine.top_k(profiles, k, self.seen)
        for lists in on_host(blocks, self.graph.device) if self.fill else blocks:
            if self.fill:
                Filler(self.fill, model.fallback(self.fill)).pad(lists, k, self.seen, None)
            yield lists.first, lists.items


def check_serving(exclude_seen: bool, unknown: str = "skip", fill: str | None = None) -> None:
    check_choice("exclude_seen", exclude_seen, (True, False))
    check_choice("unknown", unknown, ("skip", *FALLBACKS))
    check_choice("fill", fill, (None, *FALLBACKS))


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
