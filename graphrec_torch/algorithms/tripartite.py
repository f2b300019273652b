from dataclasses import dataclass
from typing import ClassVar

import torch

from graphrec_torch.errors import check_number, check_whole
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import ProfilePart
from graphrec_torch.formula.query_clicks import click_counts
from graphrec_torch.formula.ranges import Space
from graphrec_torch.operators import Diagonal, Identity, Operator


@dataclass(frozen=True)
class Tripartite(Algorithm):
    """Propagation over users, queries and items. From V = I, `iterations` times:

        Q = norm(E_QV V),   U = norm(E_UQ Q),   V = (1 - alpha) norm(E_VU U) + alpha I

    The scores are U. The operator is the last Q, and a profile is the user's queries that lead to
    an item, scaled to sum to 1. V is never built: it stays a formula. Each edge of E_QV is
    multiplied by its number of clicks to the power `exponent`, which is 0 in the paper.

    Chen, Wang, Huang and Mei, Personalized Video Recommendation Through Tripartite Graph
    Propagation, ACM Multimedia 2012.
    """

    name = "tripartite"
    differentiable = ("alpha",)
    space: ClassVar[Space] = {"iterations": (1, 3), "alpha": (0, 1), "exponent": (0, 1.5)}

    iterations: int = 2
    alpha: float = 0.5
    exponent: float = 0.0

    def __post_init__(self) -> None:
        check_whole("iterations", self.iterations, 1, 30)
        check_number("alpha", self.alpha, 0, 1)
        check_number("exponent", self.exponent, 0, 3)

    @property
    def needs_queries(self) -> bool:
        return True

    def formula(self, hops: Hops) -> Operator:
        return self._propagate(hops)[0]

    def profile(self, hops: Hops) -> list[ProfilePart]:
        return [ProfilePart("queries", mask=self._propagate(hops)[1].values, normalized=True)]

    def similarity(self, hops: Hops) -> Operator:
        return self._propagate(hops)[2]

    def cost(self, hops: Hops) -> float:
        walked = hops.graph.user_item, hops.graph.user_query, hops.graph.query_item
        return self.iterations * sum(edges._nnz() for edges in walked if edges is not None)

    def _propagate(self, hops: Hops) -> tuple[Operator, Diagonal, Operator]:
        """The last Q, the queries whose row of it is not zero, and the last V."""
        if self in hops.memo:
            return hops.memo[self]
        e_qv, e_uq, e_vu = hops.query_item, hops.user_query, hops.user_item.T
        if self.exponent:
            factors = click_counts(hops).rows().weights().to(hops.like) ** self.exponent
            e_qv = e_qv.with_weights(factors if e_qv.weights is None else factors * e_qv.weights)
        one = Identity(e_vu.shape[0], hops.like)
        # A row of Q or U sums to 1 or 0, so a diagonal with the same row sums stands in for each
        # matrix when the next is normalised. Plain degrees would count the dead ends too.
        v: Operator = one
        v_sums: Operator = one
        for _ in range(self.iterations):
            q = (e_qv @ v_sums).degree(-1) @ e_qv @ v
            q_sums = _live(e_qv @ (v_sums if self.alpha == 0 else one))
            u = (e_uq @ q_sums).degree(-1) @ e_uq @ q
            u_sums = _live(e_uq @ q_sums)
            v = (1 - self.alpha) * ((e_vu @ u_sums).degree(-1) @ e_vu @ u) + self.alpha * one
            v_sums = (1 - self.alpha) * _live(e_vu @ u_sums) + self.alpha * one
        return hops.memo.setdefault(self, (q, q_sums, v))


@torch.no_grad()
def _live(operator: Operator) -> Diagonal:
    """1 for each row that is not zero."""
    sums = operator @ operator.anchor.new_ones(operator.shape[1])
    return Diagonal((sums > 0).to(sums.dtype))
