from dataclasses import dataclass
from typing import ClassVar

from graphrec_torch.errors import check_number, check_whole
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.ranges import Range, Ranks, Space
from graphrec_torch.formula.spectrum import low_pass, low_pass_cost
from graphrec_torch.operators import Operator


@dataclass(frozen=True)
class GFCF(Algorithm):
    """A linear filter plus an ideal low-pass filter: x (P + alpha Di^-½ V Vᵀ Di^½).

    P = Di^-½ Rᵀ Du⁻¹ R Di^-½, and V holds the `rank` leading eigenvectors of each component.

    Shen et al., How Powerful is Graph Convolution for Recommendation?, CIKM 2021.
    """

    name = "gfcf"
    differentiable = ("alpha",)
    space: ClassVar[Space] = {"rank": Ranks(), "alpha": Range(0.02, 3, log=True)}

    rank: int = 256
    alpha: float = 0.3

    def __post_init__(self) -> None:
        check_whole("rank", self.rank, 0)
        check_number("alpha", self.alpha, 0, 100)

    def formula(self, hops: Hops) -> Operator:
        degree = hops.user_item.T.degree
        ideal = degree(-0.5) @ low_pass(hops, self.rank) @ degree(0.5)
        return hops.round_trip(source=0.5, user=1, target=0.5) + self.alpha * ideal

    @property
    def eigenvectors(self) -> int:
        return self.rank

    def cost(self, hops: Hops) -> float:
        return hops.round_trip_cost() + low_pass_cost(hops, self.rank)
