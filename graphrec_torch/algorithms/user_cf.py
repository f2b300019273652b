from dataclasses import dataclass

import torch

from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import ProfilePart, column_slice
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Operator, Sparse
from graphrec_torch.operators.arithmetic import Arithmetic, Value

LEFT_OUT = -1e30  # added to the user's overlap with themselves, so that it gets no share


@dataclass(frozen=True)
class UserCF(Algorithm):
    """User-based collaborative filtering, as in footnote 1 of Zhou 2009.

    With s(u, v) = overlap / min(k(u), k(v)), an item scores Σ s a / Σ s over the other users.
    The profile is the user's items, then a one-hot row over the users that says whom to leave out.
    """

    name = "user_cf"

    def formula(self, hops: Hops) -> Operator:
        return SimilarUsers(hops.user_item) @ hops.user_item

    def profile(self, hops: Hops) -> list[ProfilePart]:
        return [ProfilePart("items"), ProfilePart("users")]

    def similarity(self, hops: Hops) -> Operator:
        users, items = hops.user_item.shape
        return column_slice(0, items, items + users, hops.like).T @ self.formula(hops)


class SimilarUsers(Operator):
    """Each other user's share of the similarities."""

    linear, has_steps = False, True

    def __init__(self, clicks: Sparse):
        (users, items), like = clicks.shape, clicks.anchor
        super().__init__(items + users, users, like)
        self.history = column_slice(0, items, items + users, like)
        self.oneself = LEFT_OUT * column_slice(items, users, items + users, like)
        self.total = Sparse.from_rows(Csr.one_hot(torch.zeros(items, device=like.device), 1), like)
        self.overlap, self.degrees = clicks.T, clicks.degree()

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        items = self.history.walk(x, arithmetic)
        overlaps = arithmetic.add(
            self.overlap.walk(items, arithmetic), self.oneself.walk(x, arithmetic)
        )
        degrees = torch.as_tensor(arithmetic.factor(self.degrees))  # type: ignore[arg-type]
        return arithmetic.shares(overlaps, self.total.walk(items, arithmetic), degrees)
