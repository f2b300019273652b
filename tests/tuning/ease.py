"""EASE, written as somebody outside the package would write it."""

import torch

from graphrec_torch import Algorithm, Hops, Range
from graphrec_torch.operators import Dense, Operator


class EASE(Algorithm):
    """x B, where B = I - P / diag(P) and P = (RᵀR + l2 I)⁻¹.

    Steck, Embarrassingly Shallow Autoencoders for Sparse Data, WWW 2019.
    """

    space = {"l2": Range(1, 10_000, log=True)}  # noqa: RUF012

    l2: float = 500.0

    def formula(self, hops: Hops) -> Operator:
        clicks = hops.user_item
        gram = (clicks.T @ clicks).to_dense().double()
        identity = torch.eye(len(gram), device=gram.device)
        inverse = torch.linalg.inv(gram + self.l2 * identity)
        return Dense((identity - inverse / inverse.diagonal()).to(clicks.dtype))

    def setup_cost(self, hops: Hops) -> float:
        return hops.user_item.shape[1] ** 3
