from dataclasses import dataclass
from typing import Any, ClassVar

import torch

from graphrec_torch.errors import check_choice, check_number, check_whole
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.nearest import REACHED_SHARE, kept, nearest
from graphrec_torch.formula.ranges import Space
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Diagonal, Operator, Polynomial

EXPONENTS = {"count": 0.0, "cosine": -0.5, "product": -1.0}


@dataclass(frozen=True)
class CoView(Algorithm):
    """Items that the same users clicked, after Davidson et al., RecSys 2010.

    c(i, j) counts the users of both items. Their relatedness S is c(i, j) itself ("count"), or that
    over c(i) c(j) ("product") or over its root ("cosine"). Each item keeps its `top_n` most related
    others among those with a count of at least `min_count`. Each further hop follows S with its
    rows scaled to sum to `decay`, and the hops are added up.
    """

    name = "coview"
    space: ClassVar[Space] = {
        "relatedness": ["count", "cosine"],
        "top_n": [10, 20, 50, 100, 200, 500],
    }

    relatedness: str = "count"
    min_count: int = 1
    top_n: int | None = None
    hops: int = 1
    decay: float = 0.5

    def __post_init__(self) -> None:
        check_choice("relatedness", self.relatedness, EXPONENTS)
        check_whole("min_count", self.min_count, 1)
        if self.top_n is not None:
            check_whole("top_n", self.top_n, 1)
        check_whole("hops", self.hops, 1, 10)
        check_number("decay", self.decay, 0, 1)

    def formula(self, hops: Hops) -> Operator:
        clicks = hops.user_item.pattern()
        weight = clicks.T.degree(EXPONENTS[self.relatedness])
        # A user of one item adds only to the diagonal, and taking that off again leaves noise.
        sharing = clicks.T @ Diagonal((clicks.counts() > 1).to(clicks.dtype))
        counts = sharing @ clicks
        related: Operator
        if not self._needs_matrix() or not clicks.shape[1]:
            related = weight @ (counts - sharing.degree()) @ weight
        else:
            if self.min_count > 1:
                counts = counts @ AtLeast(self.min_count, counts)
            items = counts.shape[0]
            best = kept(self, "related", hops, items, lambda: self._best(counts @ weight, hops))
            related = weight @ best
        return related @ Polynomial(self.decay * related.normalized(), [1] * self.hops)

    def setup_cost(self, hops: Hops) -> float:
        walks = hops.user_item.shape[1] if self._needs_matrix() else 0
        return walks * REACHED_SHARE * hops.round_trip_cost()

    def _needs_matrix(self) -> bool:
        """Whether S must be built, by a walk from every item. Otherwise it stays a formula."""
        return self.top_n is not None or self.min_count > 1 or self.hops > 1

    def _best(self, related: Operator, hops: Hops) -> Csr:
        each = Csr.one_hot(torch.arange(related.shape[0], device=related.device), related.shape[0])
        return nearest(related, hops, self.top_n, each, "top_n")


class AtLeast(Operator):
    """Sets the outputs of `after` that are below a minimum to zero."""

    linear = False

    def __init__(self, minimum: int, after: Operator):
        super().__init__(after.shape[1], after.shape[1], after.anchor)
        self.minimum = minimum

    def walk(self, x: Any, arithmetic: Any) -> Any:
        return x * (x >= self.minimum)
