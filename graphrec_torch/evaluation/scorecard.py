"""Finds the hits in blocks of lists, and hands them to the metrics."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.lists import UserLists
from graphrec_torch.evaluation.measurement import Measurement
from graphrec_torch.evaluation.metrics import Metric
from graphrec_torch.formula.hops import Hops
from graphrec_torch.kernels.csr import Csr

BLOCK_ENTRIES = 1 << 20  # of lists at a time, which bounds the working memory
FILTER_RATIO = 16  # table entries for each target: about one miss in so many is searched for
MOST_FILTER_BYTES = 1 << 24


class Scorecard:
    """Takes the lists of `users` in their order, and keeps only what the metrics collect.

    `targets` and `seen` have a row for each user. `depth` says how long the lists must be, and
    `needs_ranks` whether `add_ranks` is wanted too.
    """

    def __init__(
        self, metrics: Sequence[Metric], hops: Hops, users: Tensor, targets: Csr, seen: Csr
    ):
        self.metrics, self.graph, self.users, self.targets = metrics, hops.graph, users, targets
        self._of_lists = [metric for metric in metrics if not metric.needs_ranks]
        self._of_ranks = [metric for metric in metrics if metric.needs_ranks]
        self.depth = max((metric.k for metric in self._of_lists), default=0)
        self.needs_ranks = bool(self._of_ranks)
        self.degrees, self.seen = hops.user_item.counts(incoming=True), seen
        self._seen_counts = seen.lengths()
        self._collected: dict[str, list[Tensor]] = {str(metric): [] for metric in metrics}
        self._hits_by_rank = users.new_zeros(min(self.depth, targets.width))
        self._empty_lists = users.new_zeros(())
        self._waiting: list[Tensor] = []
        self._users_waiting = self._users_done = 0

    def add_lists(self, items: Tensor) -> None:
        """Take the next users' lists, `[user, rank]`, with -1 past the end of a short one."""
        # Small blocks are joined, since each costs every metric a few calls into torch.
        self._waiting.append(items[:, : len(self._hits_by_rank)].to(self.graph.device))
        self._users_waiting += len(items)
        size = max(BLOCK_ENTRIES // items.shape[1], 1)
        if self._users_waiting >= min(size, len(self.users) - self._users_done):
            for block in torch.cat(self._waiting).split(size):
                self._add_block(block.long())
            self._waiting, self._users_waiting = [], 0

    def add_ranks(self, ranks: Tensor) -> None:
        """Take the rank of every target among its user's unseen items."""
        no_lists = self.users.new_empty(len(self.users), 0)
        lists = UserLists(
            0, self.users, no_lists, no_lists.bool(), self.targets, self._seen_counts,
            self.degrees, self.graph, ranks.to(self.graph.device),
        )  # fmt: skip
        for metric in self._of_ranks:
            self._collect(metric, lists)

    def measurement(self, users_skipped: int) -> Measurement:
        metrics = {str(metric): metric for metric in self.metrics}
        estimates = {name: m.average(self._collected[name]) for name, m in metrics.items()}
        for name, estimate in estimates.items():
            if not math.isfinite(estimate.value):
                raise InputError(
                    f"The metric {name} came to {estimate.value}. It must give a finite number "
                    "for every user, also for one with an empty list."
                )
        counts = len(self.users), users_skipped, len(self.targets.indices), int(self._empty_lists)
        return Measurement(metrics, estimates, self._hits_by_rank.cpu().numpy(), *counts)

    def _add_block(self, items: Tensor) -> None:
        rows = slice(self._users_done, self._users_done + len(items))
        self._users_done = rows.stop
        targets = self.targets.span(rows.start, rows.stop)
        hits = _hits(items, targets)
        self._hits_by_rank += hits.nonzero()[:, 1].bincount(minlength=len(self._hits_by_rank))
        self._empty_lists += (items.amax(1) < 0).sum()
        whole = UserLists(
            self.depth, self.users[rows], items, hits, targets, self._seen_counts[rows],
            self.degrees, self.graph,
        )  # fmt: skip
        cuts = {k: whole.cut(k) for k in {metric.k for metric in self._of_lists}}
        for metric in self._of_lists:
            self._collect(metric, cuts[metric.k])

    def _collect(self, metric: Metric, lists: UserLists) -> None:
        self._collected[str(metric)] = metric.collect(lists, self._collected[str(metric)])


def _hits(items: Tensor, targets: Csr) -> Tensor:
    """Which entries of the lists are among their row's targets."""
    stride = targets.width + 1  # so that item -1 is no item of the row before
    wanted = targets.row_indices() * stride + targets.indices
    keys = items + torch.arange(len(items), device=items.device)[:, None] * stride
    # Few entries are hits, so a table of the targets' low bits spares most a binary search.
    size = min(1 << (FILTER_RATIO * len(wanted)).bit_length(), MOST_FILTER_BYTES)
    table = wanted.new_zeros(size, dtype=torch.bool).index_fill_(0, wanted & (size - 1), True)
    hits = table.take(keys & (size - 1))
    likely = hits.nonzero(as_tuple=True)
    keys = keys[likely]
    return hits.index_put_(likely, wanted[torch.searchsorted(wanted[:-1], keys)] == keys)
