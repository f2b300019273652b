from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from graphrec_torch.algorithms.diffusion import Diffusion
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.formula.algorithm import Algorithm, as_algorithm
from graphrec_torch.formula.histories import graph_layer, width_of
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.nearest import REACHED_SHARE, kept, nearest
from graphrec_torch.formula.profile import ProfilePart
from graphrec_torch.formula.ranges import Space
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Operator


@dataclass(frozen=True)
class Neighbors(Algorithm):
    """A linear method's matrix, cut to each input's `n` best targets other than itself.

    Only positive entries are kept, and of equal ones those of the more popular items. The profile
    is `base`'s. The matrix is built by `fit`, and a user then costs `n` additions for each entry.
    """

    name = "neighbors"
    space: ClassVar[Space] = {"n": [20, 50, 100, 200, 500]}

    base: Algorithm = Diffusion()  # noqa: RUF009  (it is frozen)
    n: int = 100

    def __post_init__(self) -> None:
        object.__setattr__(self, "base", as_algorithm(self.base))
        check_whole("n", self.n, 1)

    def formula(self, hops: Hops) -> Operator:
        own = torch.cat([_items_of(part, hops) for part in self.profile(hops)])
        return self._cut("formula", self.base.formula, hops, own)

    def profile(self, hops: Hops) -> list[ProfilePart]:
        return self.base.profile(hops)

    def similarity(self, hops: Hops) -> Operator:
        if type(self.base).similarity is Algorithm.similarity:
            return self.formula(hops)
        own = _items_of(ProfilePart("items"), hops)
        return self._cut("similar", self.base.similarity, hops, own)

    def cost(self, hops: Hops) -> float:
        return self.n * hops.graph.user_item._nnz() / max(hops.user_item.shape[0], 1)

    def setup_cost(self, hops: Hops) -> float:
        walks = hops.user_item.shape[1] * REACHED_SHARE
        return walks * self.base.cost(hops) + self.base.setup_cost(hops)

    def _cut(
        self, use: str, whole: Callable[[Hops], Operator], hops: Hops, own: Tensor
    ) -> Operator:
        """`own` is the item that each input is, or -1."""

        def build() -> Csr:
            if not (operator := whole(hops)).is_linear():
                name = self.base.name
                raise InputError(f"neighbors needs a linear base, and {name} has no matrix.")
            items = operator.shape[1]
            itself = Csr.one_hot(torch.arange(items, device=own.device), items)
            return nearest(operator, hops, self.n, itself.take(own), "n")

        return kept(self, use, hops, len(own), build)


def _items_of(part: ProfilePart, hops: Hops) -> Tensor:
    """The item that each of the part's columns is, or -1."""
    nodes = torch.arange(width_of(hops, part.layer), device=hops.like.device)
    return nodes if graph_layer(part.layer) == "items" else torch.full_like(nodes, -1)
