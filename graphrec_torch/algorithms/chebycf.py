from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from numpy.polynomial import chebyshev
from torch import Tensor

from graphrec_torch.algorithms.diffusion import Diffusion
from graphrec_torch.algorithms.hybrid import Hybrid
from graphrec_torch.errors import check_number, check_whole
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.columns import column_map
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.ranges import OneOf, Range, Ranks, Space
from graphrec_torch.formula.reranking import Reranking
from graphrec_torch.formula.spectrum import low_pass, low_pass_cost, spectrum
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.kernels.dense import matmul
from graphrec_torch.operators import Chebyshev, Identity, Operator
from graphrec_torch.threads import thread_count

# From a history item's weight growing with its degree, to falling almost in proportion to it.
BETA = Range(-0.3, 0.9)
# The scores are smooth in beta, so a search interpolates them from four Chebyshev nodes.
BETA_NODES = BETA.low + (BETA.high - BETA.low) * (chebyshev.chebpts1(4) + 1) / 2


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
    space: ClassVar[Space] = {
        "phi": Range(0.5, 20, log=True),
        "rank": Ranks(),
        "alpha": Range(0.02, 3, log=True),
        "beta": BETA,
        "gamma": (-0.3, 0.7),
    }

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

    @property
    def eigenvectors(self) -> int:
        return self.rank

    def cost(self, hops: Hops) -> float:
        return self.order * hops.round_trip_cost() + low_pass_cost(hops, self.rank)

    def reranking(self, ranges: Mapping[str, Range | OneOf]) -> Reranking | None:
        """`Terms` covers this very formula, at one order, a list of ranks, and betas in `BETA`."""
        ranks = ranges.get("rank", OneOf([self.rank]))
        betas = ranges.get("beta", OneOf([self.beta])).extremes()
        if type(self) is not ChebyCF or "order" in ranges or not isinstance(ranks, OneOf):
            return None
        if min(betas) < BETA.low or max(betas) > BETA.high:
            return None
        terms = partial(Terms, self.order, ranks.options)
        return Reranking(terms, passes=len(BETA_NODES), generators=[Diffusion(), Hybrid(0.25)])


class Terms:
    """The scores of each user's candidates under any ChebyCF of one order, for a search.

    The formula is linear in h's coefficients and in alpha, and gamma only scales each item. So the
    terms of the sum are computed once, and a variant's scores are a weighted sum of them.
    `terms[t, b, user, candidate]` is term t at the beta `BETA_NODES[b]`. The terms are the odd
    Chebyshev polynomials, and then the projection for each of `ranks`.
    """

    def __init__(
        self, order: int, ranks: Sequence[int], hops: Hops, users: Tensor, candidates: Tensor
    ):
        self.order, self.ranks, clicks = order, list(ranks), hops.user_item
        degrees = clicks.T.degree()(hops.like.new_ones(clicks.shape[1])).float()
        self.degrees = degrees.where(degrees > 0, 1)  # no walk reaches an item without edges
        self.log_degrees = self.degrees[candidates].log()
        self.step = column_map(ChebyCF(order).plateau(hops).operator, torch.float32)
        found = spectrum(hops, max(ranks))
        self.vectors = found.vectors[:, : max(ranks)].float().contiguous()
        component = found.components.users.labels[users]
        kept = torch.stack([found.kept(rank)[component] for rank in ranks])

        odd = (order + 1) // 2
        self.terms = self.degrees.new_zeros(odd + len(ranks), len(BETA_NODES), *candidates.shape)
        histories, panel = (
            clicks.rows().take(users),
            64 if candidates.is_cuda else 4 * thread_count(),
        )
        for first in range(0, len(users), panel):
            stop = min(first + panel, len(users))
            terms, items = self.terms[:, :, first:stop], candidates[first:stop]
            history = histories.span(first, stop)
            weights = self._weights(history)
            self._fill_polynomials(terms[:odd], history, weights, items)
            self._fill_projections(terms[odd:], history, weights, items, kept[:, first:stop])
        # Components share the columns of `vectors`, so terms across components must be cleared.
        self.terms *= found.components.items.labels[candidates] == component[:, None]

    def __call__(self, variant: ChebyCF) -> Tensor:
        """`[user, candidate]` scores, up to a factor for each user."""
        powers = np.vander([variant.beta], len(BETA_NODES))[0]
        interpolation = np.linalg.solve(np.vander(BETA_NODES).T, powers)
        odd = variant.coefficients()[1::2]  # the constant term reaches only the items seen
        projection = self.terms[len(odd) + self.ranks.index(variant.rank)]
        scores = _weighted_sum(np.outer(odd, interpolation), self.terms[: len(odd)])
        scores += _weighted_sum(variant.alpha * interpolation, projection)
        gamma = variant.beta if variant.gamma is None else variant.gamma
        return scores * (gamma * self.log_degrees).exp()

    def _weights(self, history: Csr) -> Tensor:
        """x Di^-beta as `[entry, beta]`. Each user's sum to 1, which helps the interpolation."""
        rows, degrees = history.row_indices(), self.degrees[history.indices.long(), None]
        weights = history.weights().float()[:, None] * degrees ** -degrees.new_tensor(BETA_NODES)
        return weights / matmul(_entries_by_user(history), weights)[rows]

    def _fill_polynomials(self, out: Tensor, history: Csr, weights: Tensor, items: Tensor) -> None:
        """Run the Chebyshev recurrence on all users and betas at once, and keep the odd terms."""
        seen, users = history.indices.long(), torch.arange(len(history), device=items.device)
        start = weights.new_zeros(len(self.degrees), len(history), len(BETA_NODES))
        start[seen, history.row_indices()] = weights * self.degrees[seen, None].sqrt()
        previous, x, scale = None, start.flatten(1), self.degrees[items].rsqrt()
        for degree in range(1, 2 * len(out)):
            previous, x = (
                x,
                self.step(x) if previous is None else self.step(x).mul_(2).sub_(previous),
            )
            if degree % 2:
                out[degree // 2] = x.view_as(start)[items, users[:, None]].permute(2, 0, 1) * scale

    def _fill_projections(
        self, out: Tensor, history: Csr, weights: Tensor, items: Tensor, kept: Tensor
    ) -> None:
        """`kept[r, user]` counts the eigenvectors that the user's component has at `ranks[r]`."""
        seen, of_items = self.vectors[history.indices.long()], self.vectors[items]
        coordinates = matmul(seen.T, _entries_by_user(history)[..., None] * weights)
        columns = torch.arange(self.vectors.shape[1], device=items.device)[:, None]
        for term, rank, counts in zip(out, self.ranks, kept, strict=True):
            passed = coordinates[:, :rank] * (columns[:rank] < counts[:, None, None])
            term.copy_(matmul(of_items[..., :rank], passed).permute(2, 0, 1))


def _entries_by_user(history: Csr) -> Tensor:
    """`[user, entry]`, with a 1 where the entry is in that user's row."""
    return F.one_hot(history.row_indices(), len(history)).float().T


def _weighted_sum(coefficients: np.ndarray, terms: Tensor) -> Tensor:
    """The sum of the `[user, candidate]` terms, each times its coefficient."""
    rows = terms.reshape(coefficients.size, -1)
    return matmul(terms.new_tensor(coefficients.ravel()), rows).view(terms.shape[-2:])
