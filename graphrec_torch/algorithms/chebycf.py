from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from graphrec_torch.errors import check_number, check_whole
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.spectrum import low_pass
from graphrec_torch.operators import Chebyshev, Identity, Operator


@dataclass(frozen=True)
class ChebyCF(Algorithm):
    """A polynomial filter plus an ideal one: x Di^-beta (h(I - 2P) + alpha V Vᵀ) Di^gamma.

    P = Di^-½ Rᵀ Du⁻¹ R Di^-½, and V holds the `rank` leading eigenvectors of each component.
    h is a polynomial of degree `order` that follows the plateau ½ - ½ sign(t) |t|^phi. Without a
    `gamma` it equals beta, as in the paper, whose settings for Gowalla are the defaults.

    Kim et al., Graph Spectral Filtering with Chebyshev Interpolation for Recommendation,
    SIGIR 2025.
    """

    name = "chebycf"
    differentiable = ("alpha", "beta")

    order: int = 8
    phi: float = 1.5
    rank: int = 512
    alpha: float = 0.2
    beta: float = 0.4
    gamma: float | None = None

    def __post_init__(self) -> None:
        check_whole("order", self.order, 1, 64)
        check_number("phi", self.phi, 0, 100)
        check_whole("rank", self.rank, 0)
        check_number("alpha", self.alpha, 0, 100)
        check_number("beta", self.beta, -2, 2)
        if self.gamma is not None:
            check_number("gamma", self.gamma, -2, 2)

    def formula(self, hops: Hops) -> Operator:
        degree, gamma = hops.user_item.T.degree, self.beta if self.gamma is None else self.gamma
        polynomial = degree(0.5 - self.beta) @ self.plateau(hops) @ degree(-0.5)
        ideal = degree(-self.beta) @ low_pass(hops, self.rank)
        # Scaled term by term, the sum rounds alike however many parts `low_pass` has.
        target = degree(gamma)
        return polynomial @ target + self.alpha * ideal @ target

    def plateau(self, hops: Hops) -> Chebyshev:
        """h(I - 2M), where P = Di^½ M Di^-½. M ends with a hop, which saves the engine a pass."""
        clicks = hops.user_item
        spread = clicks.T.normalized() @ clicks.normalized()
        return Chebyshev(Identity(clicks.shape[1], hops.like) - 2 * spread, self.coefficients())

    def coefficients(self) -> list[float]:
        """h in the Chebyshev basis.

        As in the authors' code, which gave the published figures, the plateau is read to three
        places at the Chebyshev points of the second kind, and h has those heights at the points of
        the first kind.
        """
        points = chebyshev.chebpts2(self.order + 1).round(3)
        heights = 0.5 - (0.5 * np.sign(points) * np.abs(points) ** self.phi).round(3)
        nodes = chebyshev.chebpts1(self.order + 1)
        coefficients = np.linalg.solve(chebyshev.chebvander(nodes, self.order), heights)
        coefficients[2::2] = 0  # h - ½ is odd, and terms that are exactly zero cost nothing
        return coefficients.tolist()
