from dataclasses import dataclass
from typing import ClassVar

from graphrec_torch.errors import check_number
from graphrec_torch.formula.algorithm import EXPONENT, Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.ranges import Space
from graphrec_torch.operators import Operator


@dataclass(frozen=True)
class RP3Beta(Algorithm):
    """A random walk that marks popular targets down: x Di^-alpha Rᵀ Du^-alpha R Di^-beta.

    With beta = 0 it is P3α. Unlike diffusion's beta, this one weighs the item recommended.

    Christoffel et al., Blockbusters and Wallflowers, RecSys 2015.
    """

    name = "rp3beta"
    differentiable = ("alpha", "beta")
    space: ClassVar[Space] = {"alpha": (0, 1.5), "beta": (-0.2, 1)}

    alpha: float = 1.0
    beta: float = 0.3

    def __post_init__(self) -> None:
        check_number("alpha", self.alpha, 0, EXPONENT[1])
        check_number("beta", self.beta, *EXPONENT)

    def formula(self, hops: Hops) -> Operator:
        return hops.round_trip(source=self.alpha, user=self.alpha, target=self.beta)
