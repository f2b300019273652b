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
        clicks = hops.user_item
        constant = torch.zeros(clicks.shape[1], device=clicks.device)
        return Sparse.from_rows(Csr.one_hot(constant, 1), hops.like).T @ clicks.T.degree()

    def profile(self, hops: Hops) -> list[ProfilePart]:
        return [ProfilePart("constant")]

    def similarity(self, hops: Hops) -> Operator:
        raise self.meaningless("similar_items", "ignores the history")
