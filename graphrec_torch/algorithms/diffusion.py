from dataclasses import dataclass
from typing import ClassVar

from graphrec_torch.errors import check_number
from graphrec_torch.formula.algorithm import EXPONENT, Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.ranges import Space
from graphrec_torch.operators import Operator, Polynomial


@dataclass(frozen=True)
class Diffusion(Algorithm):
    """Mass diffusion on the user-item graph: f' = (W + a W²) k^beta f.

    Each item splits its resource evenly among its users, and each user among their items.
    A negative beta gives popular items in the history less to start with, and a negative a takes
    away what is only an echo of other recommendations. The paper's best are -0.8 and -0.75.

    Zhou, Personal Recommendation in User-Object Networks, Complex 2009.
    """

    name = "diffusion"
    differentiable = ("beta", "a")
    space: ClassVar[Space] = {"beta": (-1, 1), "a": (-1, 0.5)}

    beta: float = 0.0
    a: float = 0.0

    def __post_init__(self) -> None:
        check_number("beta", self.beta, *EXPONENT)
        check_number("a", self.a, -100, 100)

    def formula(self, hops: Hops) -> Operator:
        clicks = hops.user_item
        spread = clicks.T.normalized() @ clicks.normalized()
        return clicks.T.degree(power=self.beta) @ Polynomial(spread, (0, 1, self.a))

    def cost(self, hops: Hops) -> float:
        return (2 if self.a else 1) * hops.round_trip_cost()
