"""The metrics. Each is one object that says how it is computed, averaged and printed."""

import copy
import re
from collections.abc import Callable, Iterable
from typing import ClassVar, Self, TypeAlias

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.errors import InputError, check_choice, check_whole
from graphrec_torch.evaluation.intervals import Estimate
from graphrec_torch.evaluation.lists import UserLists

MAX_K = 2**31 - 1
NEIGHBOURS = 0.5, 0.75, 1, 1.25, 1.5  # times k

MetricFunction: TypeAlias = Callable[[UserLists], Tensor | np.ndarray]


class Metric:
    """A number for each user, averaged over users. A subclass defines `per_user`.

    Without a `k` of its own, a metric takes that of the call that it is given to. Its `name` is by
    default the class's own in snake case.

    >>> class FirstIsHit(Metric):
    ...     def per_user(self, lists):
    ...         return lists.hits[:, 0]
    >>> str(FirstIsHit(k=1)), str(Metric.parse("recall", 20))
    ('first_is_hit@1', 'recall@20')
    """

    name: str
    k: int = 0  # how far down the lists it looks
    higher_is_better: bool = True
    number_format: ClassVar[str] = ".4f"
    takes_k: ClassVar[bool] = True  # if not, the class fixes k, and the name does not show it
    # Whether only the hits near the top count. A search may then rank a few candidates, not all.
    hits_only: ClassVar[bool] = False
    # Whether it reads `target_ranks` in place of lists: each test item's rank among all unseen.
    needs_ranks: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()

    def __init__(self, k: int | None = None):
        if k is not None:
            self._set_k(k)

    def per_user(self, lists: UserLists) -> Tensor | np.ndarray:
        """One number for each user of the block."""
        raise NotImplementedError(f"{type(self).__name__} must define per_user(self, lists).")

    def collect(self, lists: UserLists, so_far: list[Tensor]) -> list[Tensor]:
        """What to keep once this block has been seen. `so_far` starts empty."""
        values = torch.as_tensor(self.per_user(lists)).detach()
        if values.shape != (len(lists),):
            raise InputError(
                f"The metric {self} must give one number for each user of a block, in shape "
                f"({len(lists)},), not {tuple(values.shape)}."
            )
        return [*so_far, values]

    def average(self, collected: list[Tensor]) -> Estimate:
        return Estimate.mean(torch.cat(collected))

    def format(self, value: float, margin: float | None = None) -> str:
        """A value for reading, as in `0.1862 ± 0.0011`."""
        numbers = [value] if margin is None else [value, margin]
        return " ± ".join(format(number, self.number_format) for number in numbers)

    def at(self, k: int) -> Self:
        """The same metric at another k."""
        other = copy.copy(self)
        other._set_k(k)
        return other

    def neighbours(self) -> list[Self]:
        """The metric at cut-offs around its own. Their mean is smoother, so it guides a search."""
        cuts = {min(max(round(self.k * factor), 1), MAX_K) for factor in NEIGHBOURS}
        return [self.at(cut) for cut in sorted(cuts)] if self.takes_k else [self]

    @staticmethod
    def parse(given: "MetricLike", k: int = 10) -> "Metric":
        """A metric from text such as `recall@20`, or from a function. `k` is for one without."""
        check_whole("k", k, 1, MAX_K)
        if isinstance(given, type):
            raise InputError(f"Give a metric such as {given.__name__}(), not its class.")
        if not isinstance(given, Metric):
            given = FunctionMetric(given) if callable(given) else _from_text(str(given))
        return given.at(given.k or k) if given.takes_k else given

    def __str__(self) -> str:
        return f"{self.name}@{self.k}" if self.takes_k and self.k else self.name

    def __repr__(self) -> str:
        return f"<Metric {self}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metric) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[object, ...]:
        """Further attributes count by identity, since arrays have no one truth value."""
        others = (id(value) for key, value in vars(self).items() if key not in ("name", "k"))
        return type(self), str(self), *others

    def _set_k(self, k: int) -> None:
        if not self.takes_k:
            raise InputError(f"{self.name} takes no k. Write {self.name} alone.")
        check_whole(f"The k of {self.name}", k, 1, MAX_K)
        object.__setattr__(self, "k", int(k))  # a subclass may be a frozen dataclass


MetricLike: TypeAlias = Metric | MetricFunction | str


class FunctionMetric(Metric):
    """A function in the role of `per_user`. A bare function stands for `FunctionMetric(it)`."""

    def __init__(
        self,
        function: MetricFunction,
        k: int | None = None,
        *,
        name: str | None = None,
        higher_is_better: bool = True,
    ):
        inner = getattr(function, "func", function)  # of a partial
        self.name = name or str(getattr(inner, "__name__", type(inner).__name__)).strip("<>")
        self.function, self.higher_is_better = function, higher_is_better
        super().__init__(k)

    def per_user(self, lists: UserLists) -> Tensor | np.ndarray:
        return self.function(lists)


class Recall(Metric):
    """Hits / test items."""

    hits_only = True

    def per_user(self, lists: UserLists) -> Tensor:
        return lists.hit_counts.double() / lists.test_counts


class Precision(Metric):
    """Hits / k."""

    hits_only = True

    def per_user(self, lists: UserLists) -> Tensor:
        return lists.hit_counts.double() / self.k


class NDCG(Metric):
    """Binary gains, against an ideal list of min(k, test items) hits."""

    hits_only = True

    def per_user(self, lists: UserLists) -> Tensor:
        longest = min(self.k, len(lists.degrees))
        ranks = torch.arange(1, longest + 1, device=lists.hits.device)
        discounts = 1 / torch.log2(ranks.double() + 1)
        ideal = discounts.cumsum(0)[lists.test_counts.clamp(max=longest) - 1]
        return (lists.hits * discounts[: len(lists.ranks)]).sum(1) / ideal


class MRR(Metric):
    """1 / the rank of the first hit, or 0."""

    hits_only = True

    def per_user(self, lists: UserLists) -> Tensor:
        return (lists.hits / lists.ranks).amax(1)


class MAP(Metric):
    """The precision at each hit's rank, summed, / test items. This is trec_eval's `map_cut`."""

    hits_only = True

    def per_user(self, lists: UserLists) -> Tensor:
        precisions = lists.hits.cumsum(1) / lists.ranks
        return (precisions * lists.hits).sum(1) / lists.test_counts


class HitRate(Metric):
    """1 for a user with any hit, and else 0."""

    hits_only = True

    def per_user(self, lists: UserLists) -> Tensor:
        return lists.hit_counts > 0


class Hits(Metric):
    """Hits, summed over users."""

    hits_only, number_format = True, ",.0f"

    def per_user(self, lists: UserLists) -> Tensor:
        return lists.hit_counts

    def average(self, collected: list[Tensor]) -> Estimate:
        return Estimate.total(torch.cat(collected))


class HitAccumulation(Hits):
    """The sum of hits@1 to hits@50, as in Chen et al."""

    k, takes_k = 50, False

    def per_user(self, lists: UserLists) -> Tensor:
        rows, columns = lists.hits.nonzero().T
        return rows.new_zeros(len(lists)).index_add_(0, rows, self.k - columns)


class PooledMetric(Metric):
    """A mean over all users' items together, so that a user with more of them weighs more."""

    def sums_and_counts(self, lists: UserLists) -> tuple[Tensor, Tensor]:
        """For each user, the sum of their items' values and the number of those items."""
        raise NotImplementedError

    def collect(self, lists: UserLists, so_far: list[Tensor]) -> list[Tensor]:
        return [*so_far, torch.stack([part.double() for part in self.sums_and_counts(lists)])]

    def average(self, collected: list[Tensor]) -> Estimate:
        return Estimate.ratio(*torch.cat(collected, 1))


class Novelty(PooledMetric):
    """log₂(training users / the item's degree), over all listed items."""

    def sums_and_counts(self, lists: UserLists) -> tuple[Tensor, Tensor]:
        bits = torch.log2(len(lists.graph.ids("users")) / lists.degrees.double().clamp(min=1))
        return lists.look_up(bits).sum(1), (lists.items >= 0).sum(1)


class RankingScore(PooledMetric):
    """A test item's rank as a share of its user's unseen items, over all test pairs."""

    higher_is_better, takes_k, needs_ranks = False, False, True

    def sums_and_counts(self, lists: UserLists) -> tuple[Tensor, Tensor]:
        assert lists.target_ranks is not None
        sums = torch.segment_reduce(lists.target_ranks.double(), "sum", lengths=lists.test_counts)
        return sums / (len(lists.degrees) - lists.seen_counts), lists.test_counts


class CatalogueMetric(Metric):
    """A property of all lists together. It is no mean over users, so it has no interval by them."""

    def of_counts(self, list_counts: Tensor, users: int) -> float:
        """The value, from the number of lists that hold each item and the number of all lists."""
        raise NotImplementedError

    def collect(self, lists: UserLists, so_far: list[Tensor]) -> list[Tensor]:
        counts, users = so_far or (0, 0)
        return [lists.list_counts + counts, torch.tensor(len(lists), device="cpu") + users]

    def average(self, collected: list[Tensor]) -> Estimate:
        counts, users = collected
        return Estimate(self.of_counts(counts, int(users)))


class Coverage(CatalogueMetric):
    """The share of the catalogue that is in any list."""

    def of_counts(self, list_counts: Tensor, users: int) -> float:
        return int(list_counts.count_nonzero()) / len(list_counts)


class Personalisation(CatalogueMetric):
    """1 - the mean overlap of two users' lists / k."""

    def of_counts(self, list_counts: Tensor, users: int) -> float:
        overlaps = int((list_counts * (list_counts - 1)).sum())
        return 1 - overlaps / (max(users * (users - 1), 1) * self.k)


METRICS: dict[str, type[Metric]] = {
    kind.name: kind
    for kind in (
        *(Recall, Precision, NDCG, MRR, MAP, HitRate, Hits),
        *(Coverage, Novelty, Personalisation, HitAccumulation, RankingScore),
    )
}


def parse_metrics(metrics: Iterable[MetricLike] | MetricLike | None, k: int) -> list[Metric]:
    """The metrics given, once each. None stands for all of `METRICS`."""
    if metrics is None:
        metrics = METRICS
    if isinstance(metrics, str) or not isinstance(metrics, Iterable):
        metrics = [metrics]
    by_label: dict[str, Metric] = {}
    for metric in (Metric.parse(given, k) for given in metrics):
        if by_label.setdefault(str(metric), metric) != metric:
            raise InputError(f"Two different metrics are called {metric}. Give each its own name.")
    if not by_label:
        raise InputError(f"metrics is empty. Choose among {', '.join(METRICS)}.")
    return list(by_label.values())


def _from_text(text: str) -> Metric:
    name, at, k = text.lower().replace("personalization", Personalisation.name).partition("@")
    check_choice("A metric", name, METRICS)
    if at and not k.isdecimal():
        raise InputError(f"The k of {text} must be a whole number, not {k!r}.")
    return METRICS[name](int(k) if at else None)
