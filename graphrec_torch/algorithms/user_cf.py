from dataclasses import dataclass

import torch

from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import ProfilePart, column_slice
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Operator, Sparse
from graphrec_torch.operators.shares import Shares

LEFT_OUT = -1e30  # added to the user's overlap with themselves, so that it gets no share


@dataclass(frozen=True)
class UserCF(Algorithm):
    """User-based collaborative filtering, as in footnote 1 of Zhou 2009.

    With s(u, v) = overlap / min(k(u), k(v)), an item scores Σ s a / Σ s over the other users.
    The profile is the user's items, then a one-hot row over the users that says whom to leave out.
    """

    name = "user_cf"

    def formula(self, hops: Hops) -> Operator:
        clicks, like = hops.user_item, hops.like
        users, items = clicks.shape
        history = column_slice(0, items, items + users, like)
        oneself = column_slice(items, users, items + users, like)
        # `Shares` takes the overlaps, and then k(u) as one further entry.
        others, last = column_slice(0, users, users + 1, like), torch.full((items,), users)
        own_degree = Sparse.from_rows(Csr.one_hot(last.to(like.device), users + 1), like)
        overlaps = (history @ clicks.T + LEFT_OUT * oneself) @ others.T + history @ own_degree
        return overlaps @ Shares(clicks.degree()) @ others @ clicks

    def profile(self, hops: Hops) -> list[ProfilePart]:
        return [ProfilePart("items"), ProfilePart("users")]

    def similarity(self, hops: Hops) -> Operator:
        users, items = hops.user_item.shape
        return column_slice(0, items, items + users, hops.like).T @ self.formula(hops)
