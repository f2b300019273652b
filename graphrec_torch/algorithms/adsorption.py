from dataclasses import dataclass
from typing import ClassVar

from graphrec_torch.errors import check_number, check_whole
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import ProfilePart
from graphrec_torch.formula.ranges import Space
from graphrec_torch.operators import Operator, Polynomial


@dataclass(frozen=True)
class Adsorption(Algorithm):
    """Label propagation on the user-item graph, after Baluja et al., WWW 2008.

    A user's labels are the mean of their items'. An item's are `inject` times its own label, plus
    1 - `inject` times the mean of its users'. With M the diffusion matrix, and t from 0 to
    `rounds`, that is x Du⁻¹ Σ inject ((1 - inject) M)^t.
    """

    name = "adsorption"
    differentiable = ("inject",)
    space: ClassVar[Space] = {"inject": (0.05, 0.95), "rounds": (1, 4)}

    inject: float = 0.5
    rounds: int = 3

    def __post_init__(self) -> None:
        check_number("inject", self.inject, 0, 1)
        check_whole("rounds", self.rounds, 1, 50)

    def formula(self, hops: Hops) -> Operator:
        clicks = hops.user_item
        spread = (1 - self.inject) * (clicks.T.normalized() @ clicks.normalized())
        return self.inject * Polynomial(spread, [1] * (self.rounds + 1))

    def profile(self, hops: Hops) -> list[ProfilePart]:
        return [ProfilePart("items", normalized=True)]

    def cost(self, hops: Hops) -> float:
        return self.rounds * hops.round_trip_cost()
