from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import ProfilePart, column_slice
from graphrec_torch.operators import Operator, Sparse


@dataclass(frozen=True)
class UserCF(Algorithm):
    """User-based collaborative filtering, as in footnote 1 of Zhou 2009.

    With s(u, v) = overlap / min(k(u), k(v)), an item scores Σ s a / Σ s over the other users.
    The profile is the user's items, then a one-hot row over the users that says whom to leave out.
    """

    name = "user_cf"

    def formula(self, hops: Hops) -> Operator:
        return Neighbours(hops.user_item) @ hops.user_item

    def profile(self, hops: Hops) -> list[ProfilePart]:
        return [ProfilePart("items"), ProfilePart("users")]

    def similarity(self, hops: Hops) -> Operator:
        users, items = hops.user_item.shape
        return column_slice(0, items, items + users, hops.like).T @ self.formula(hops)


class Neighbours(Operator):
    """Each other user's share of the similarities."""

    linear = False

    def __init__(self, clicks: Sparse):
        users, items = clicks.shape
        super().__init__(items + users, users, clicks.anchor)
        self.overlap, self.degree_of_other = clicks.T, clicks.degree()

    def walk(self, x: Any, arithmetic: Any) -> Any:
        items, oneself = x.split(list(self.overlap.shape))
        degrees = torch.minimum(items.sum(0), arithmetic.factor(self.degree_of_other)[:, None])
        similar = _divided(self.overlap.walk(items, arithmetic), degrees) * (1 - oneself)
        # A float32 sum would round by the number of users, unconnected ones included.
        return _divided(similar, similar.sum(0, dtype=torch.float64).to(similar.dtype))


def _divided(numerator: Tensor, denominator: Tensor) -> Tensor:
    return numerator / torch.where(denominator == 0, 1, denominator)
