from dataclasses import dataclass
from typing import ClassVar

from graphrec_torch.errors import check_number
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.ranges import Space
from graphrec_torch.operators import Operator


@dataclass(frozen=True)
class Hybrid(Algorithm):
    """Between heat conduction (lam = 0) and mass diffusion (lam = 1):

        x Di^-lam Rᵀ Du⁻¹ R Di^(lam - 1)

    Zhou et al., Solving the apparent diversity-accuracy dilemma of recommender systems, PNAS 2010.
    """

    name = "hybrid"
    differentiable = ("lam",)
    space: ClassVar[Space] = {"lam": (0, 1)}

    lam: float = 0.5

    def __post_init__(self) -> None:
        check_number("lam", self.lam, 0, 1)

    def formula(self, hops: Hops) -> Operator:
        return hops.round_trip(source=self.lam, user=1, target=1 - self.lam)
