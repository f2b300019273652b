from dataclasses import dataclass

import torch

from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import ProfilePart
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Operator, Sparse


@dataclass(frozen=True)
class Popular(Algorithm):
    """Each item's degree, the same for everybody: the global ranking of Zhou 2009.

    The profile is a single 1, so the operator maps `(..., 1)` to `(..., items)`.
    """

    name = "popular"

    def formula(self, hops: Hops) -> Operator:
        return same_for_all(hops) @ hops.user_item.T.degree()

    def profile(self, hops: Hops) -> list[ProfilePart]:
        return [ProfilePart("constant")]

    def similarity(self, hops: Hops) -> Operator:
        raise self.meaningless("similar_items", "ignores the history")


def same_for_all(hops: Hops) -> Operator:
    """From the profile's single 1 to a 1 for every item."""
    constant = torch.zeros(hops.user_item.shape[1], device=hops.like.device)
    return Sparse.from_rows(Csr.one_hot(constant, 1), hops.like).T
