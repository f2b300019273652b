"""The metrics, from blocks of lists and from the places of the test items."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.errors import InputError, check_choice, check_whole
from graphrec_torch.graph.vocabulary import as_sequence
from graphrec_torch.kernels.csr import Csr

OF_HITS = ("recall", "precision", "ndcg", "mrr", "hits")
OF_LISTS = ("coverage", "novelty", "personalisation")
AT_K = (*OF_HITS, *OF_LISTS)
METRICS = (*AT_K, "hit_accumulation", "ranking_score")
ACCUMULATED = 50  # hit accumulation sums hits@k up to this k, as in Chen et al.
MAX_K = 2**31 - 1
BLOCK_PLACES = 1 << 20  # of lists at a time, which bounds the working memory


class Metric(NamedTuple):
    """A metric's name, and how far down the lists it looks. The ranking score needs no lists."""

    name: str
    k: int

    @classmethod
    def parse(cls, text: str, k: int = 10) -> "Metric":
        """Read `recall@20`, or `recall` at the given k."""
        check_whole("k", k, 1, MAX_K)
        name, at, own = str(text).lower().replace("personalization", OF_LISTS[2]).partition("@")
        check_choice("A metric", name, METRICS)
        if name not in AT_K:
            if at:
                raise InputError(f"{name} takes no k. Write {name} in place of {text}.")
            return cls(name, ACCUMULATED if name == "hit_accumulation" else 0)
        if at:
            check_whole(f"The k of {text}", int(own) if own.isdecimal() else own, 1, MAX_K)
        return cls(name, int(own or k))

    @property
    def higher_is_better(self) -> bool:
        return self.name != "ranking_score"

    def __str__(self) -> str:
        return f"{self.name}@{self.k}" if self.name in AT_K else self.name


def parse_metrics(metrics: Iterable[str] | str | None, k: int) -> list[Metric]:
    """The metrics named, once each. None stands for all."""
    names = METRICS if metrics is None else as_sequence(metrics)
    if not (parsed := list(dict.fromkeys(Metric.parse(name, k) for name in names))):
        raise InputError(f"metrics is empty. Choose among {', '.join(METRICS)}.")
    return parsed


def format_value(metric: str, value: float, margin: float | None = None) -> str:
    """A value for reading, as in `0.1862 ± 0.0011`. Counts of hits have no decimals."""
    form = ",.0f" if metric.startswith("hit") else ".4f"
    return f"{value:{form}}" + ("" if margin is None else f" ± {margin:{form}}")


@dataclass(frozen=True)
class Estimate:
    """A metric's value. Where it is a sum or a mean over users, also its parts.

    The value is `sum(amounts) / sum(weights)`, with one amount and one weight for each user.
    """

    value: float
    amounts: np.ndarray | None = None
    weights: np.ndarray | None = None

    @classmethod
    def ratio(cls, amounts: Tensor, weights: Tensor) -> "Estimate":
        above, below = (part.double().cpu().numpy() for part in (amounts, weights))
        return cls(float(above.sum() / (below.sum() or 1)), above, below)

    @classmethod
    def mean(cls, amounts: Tensor) -> "Estimate":
        return cls.ratio(amounts, torch.ones_like(amounts))

    @classmethod
    def total(cls, counts: Tensor) -> "Estimate":
        amounts = counts.cpu().numpy()
        return cls(int(amounts.sum()), amounts, np.full(len(amounts), 1 / len(amounts)))

    def influence(self) -> np.ndarray | None:
        """How far each user pulls the value, to first order. Their variances add up."""
        if self.amounts is None or self.weights is None:
            return None
        return (self.amounts - self.value * self.weights) / (self.weights.sum() or 1)


class Scorecard:
    """Takes the users' lists block by block, and keeps only the hits and some counts.

    `targets` has a row of test items for each user. `degrees` are the items' training degrees,
    and `population` is the number of training users.
    """

    def __init__(self, metrics: Sequence[Metric], targets: Csr, degrees: Tensor, population: int):
        self.targets, self.depth = targets, max(metric.k for metric in metrics)
        self._hits: list[Tensor] = []
        self._filled = degrees.new_zeros((), dtype=torch.int64)  # lists that hold an item
        self._listed = {  # for each k, how many lists hold each item
            metric.k: degrees.new_zeros(targets.width, dtype=torch.int64)
            for metric in metrics
            if metric.name in OF_LISTS
        }
        self._novelty: dict[int, list[Tensor]] = {m.k: [] for m in metrics if m.name == "novelty"}
        bits = torch.log2(population / degrees.double().clamp(min=1))
        self._bits = torch.cat([bits.new_zeros(1), bits])

    def add(self, first: int, items: Tensor) -> None:
        """Take the lists of the next users, `[user, rank]`, with -1 in unused places."""
        size = max(BLOCK_PLACES // items.shape[1], 1)
        for start in range(0, len(items), size):
            self._add(first + start, items[start : start + size])

    def _add(self, first: int, items: Tensor) -> None:
        targets = self.targets.span(first, first + len(items))
        slots = items.long() + 1  # slot 0 is for unused places
        self._filled += slots.any(1).sum()
        stride = targets.width + 1
        wanted = targets.row_indices() * stride + targets.indices + 1
        keys = slots + torch.arange(len(items), device=items.device)[:, None] * stride
        found = torch.searchsorted(wanted[:-1], keys)
        hits = (wanted.take(found) == keys).nonzero()
        self._hits.append(hits + hits.new_tensor([first, 1]))
        for k, listed in self._listed.items():
            top = slots[:, :k]
            listed += torch.bincount(top.flatten(), minlength=stride)[1:]
            if k in self._novelty:
                sums = self._bits.take(top).sum(1), top.count_nonzero(1).double()
                self._novelty[k].append(torch.stack(sums))

    def empty_lists(self) -> int:
        return len(self.targets) - int(self._filled) if self.depth else 0

    def hits_by_rank(self) -> np.ndarray:
        """The number of hits at rank 1, 2, and so on, as far as a list can reach."""
        ranks = torch.cat(self._hits)[:, 1]
        return ranks.bincount(minlength=min(self.depth, self.targets.width) + 1)[1:].cpu().numpy()

    def estimate(self, metric: Metric) -> Estimate:
        return self._of_lists(*metric) if metric.name in OF_LISTS else self._of_hits(*metric)

    def _of_hits(self, name: str, k: int) -> Estimate:
        hits, wanted = torch.cat(self._hits), self.targets.lengths().long()
        users, ranks = hits[hits[:, 1] <= k].T

        def by_user(gains: Tensor, reduce: str = "sum") -> Tensor:
            return gains.new_zeros(len(wanted)).scatter_reduce_(0, users, gains, reduce)

        match name:
            case "hit_accumulation":
                return Estimate.total(by_user(k + 1 - ranks))
            case "mrr":
                return Estimate.mean(by_user(1 / ranks.double(), "amax"))
            case "ndcg":
                best = wanted.clamp(max=min(k, self.targets.width))
                ideal = _discount(torch.arange(int(best.max()), device=best.device) + 1).cumsum(0)
                return Estimate.mean(by_user(_discount(ranks)) / ideal[best - 1])
        counts = by_user(torch.ones_like(ranks))
        if name == "hits":
            return Estimate.total(counts)
        return Estimate.mean(counts.double() / (wanted if name == "recall" else float(k)))

    def _of_lists(self, name: str, k: int) -> Estimate:
        listed, users = self._listed[k], len(self.targets)
        if name == "novelty":
            return Estimate.ratio(*torch.cat(self._novelty[k], 1))
        if name == "coverage":
            return Estimate(int(listed.count_nonzero()) / len(listed))
        overlaps = int((listed * (listed - 1)).sum())
        return Estimate(1 - overlaps / (max(users * (users - 1), 1) * k))


def ranking_score(places: Tensor, targets: Csr, seen: Csr) -> Estimate:
    """The mean over test pairs of the item's place, as a share of its user's unseen items."""
    sums = torch.segment_reduce(places.double(), "sum", lengths=targets.lengths())
    return Estimate.ratio(sums / (targets.width - seen.lengths()), targets.lengths())


def _discount(ranks: Tensor) -> Tensor:
    return 1 / torch.log2(ranks.double() + 1)
