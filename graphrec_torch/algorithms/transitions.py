from dataclasses import dataclass
from typing import ClassVar

from graphrec_torch.errors import check_number
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.following import following, pair_count
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import ProfilePart
from graphrec_torch.formula.ranges import Range, Space
from graphrec_torch.operators import Diagonal, Operator, Polynomial

PAIR_COST = 1000  # multiply-adds that summing, sorting and laying out one pair of events is worth


@dataclass(frozen=True)
class Transitions(Algorithm):
    """What follows what: x Di^source (repeat I + T + second T²) Di^-target.

    C[i, j] sums g^-gap L^-length over the pairs of one user's clicks in which j comes g ≤ 20 steps
    after another item i. L counts that user's clicks, and clicks at one time are one step. T is
    C + back Cᵀ, with its rows scaled to sum to 1. Di counts an item's clicks, and x weighs each of
    the user's by (1 + n)^-recency, where n counts their later ones.
    """

    name = "transitions"
    uses_times = True
    differentiable = ("source", "second", "target", "repeat")
    space: ClassVar[Space] = {
        "gap": Range(0, 2),
        "length": Range(0, 1),
        "back": Range(0.05, 1),
        "recency": Range(0, 2),
        "source": Range(-0.3, 0.7),
        "second": Range(0, 3),
        "target": Range(-0.2, 0.5),
        "repeat": Range(0, 1),
    }

    gap: float = 1.0
    length: float = 0.25
    back: float = 0.5
    recency: float = 1.0
    source: float = 0.3
    second: float = 1.0
    target: float = 0.0
    repeat: float = 0.3

    def __post_init__(self) -> None:
        for name in ("gap", "length", "recency"):
            check_number(name, getattr(self, name), 0, 4)
        for name in ("back", "second", "repeat"):
            check_number(name, getattr(self, name), 0, 100)
        for name in ("source", "target"):
            check_number(name, getattr(self, name), -2, 2)

    def formula(self, hops: Hops) -> Operator:
        step = following(hops, self.gap, self.length, self.back).normalized()
        clicks = hops.timeline.sequences
        degree = Diagonal(clicks.indices.bincount(minlength=clicks.width).to(hops.like)).degree
        walks = Polynomial(step, (self.repeat, 1, self.second))
        return degree(self.source) @ walks @ degree(-self.target)

    def profile(self, hops: Hops) -> list[ProfilePart]:
        return [ProfilePart("clicks", recency=self.recency)]

    def cost(self, hops: Hops) -> float:
        entries = min(2 * pair_count(hops), hops.user_item.shape[1] ** 2)
        return entries * (1 if self.second else 0.1)  # one hop reaches little of the matrix

    def setup_cost(self, hops: Hops) -> float:
        return PAIR_COST * min(pair_count(hops), hops.user_item.shape[1] ** 2) + 10 * pair_count(
            hops
        )
