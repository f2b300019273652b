"""Which users share a panel. It changes no score, but like users walk mostly the same edges."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.engine.numbering import Order
from graphrec_torch.engine.program import Program
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.kernels.hop import hop
from graphrec_torch.operators import Sparse

BITS = 16
ROUNDS = 4
LONG_PROFILE = 8
MANY_USERS = 4096


class Seating:
    def __init__(self, program: Program, inputs: Order):
        self.inputs, self.first = inputs, program.steps[0].matrix if program.steps else None

    def order(self, profiles: Csr) -> Tensor:
        """The users, with like ones next to each other."""
        long = len(profiles.indices) >= LONG_PROFILE * len(profiles)
        if long and len(profiles) >= MANY_USERS and self._regions is not None:
            keys = self._by_region(profiles, self._regions)
        else:
            keys = self._by_hubs(profiles)
        return keys.argsort(stable=True)

    def _by_hubs(self, profiles: Csr) -> Tensor:
        """A short profile's walk is mostly that of its two largest nodes."""
        owners, places = profiles.row_indices(), self.inputs.places[profiles.indices].long()
        nothing = places.new_full((len(profiles),), profiles.width)
        first = nothing.scatter_reduce(0, owners, places, "amin")
        others = places.masked_fill(places == first[owners], profiles.width)
        second = nothing.scatter_reduce(0, owners, others, "amin")
        return first * (profiles.width + 1) + second

    def _by_region(self, profiles: Csr, regions: Tensor) -> Tensor:
        """A long profile's walk covers a region, which the signs of its nodes' sum name."""
        sums = F.embedding_bag(
            profiles.indices, regions, profiles.indptr, mode="sum", include_last_offset=True
        )
        return ((sums > 0) << torch.arange(BITS, device=sums.device)).sum(1)

    @cached_property
    def _regions(self) -> Tensor | None:
        """Random numbers, averaged over neighbours until each region of the graph has its own."""
        if not isinstance(matrix := self.first, Sparse):
            return None
        index = matrix.edges.index
        sources, targets = (matrix.counts(end).clamp(min=1)[:, None] for end in (False, True))
        seeded = torch.Generator().manual_seed(0)
        x = torch.randn(len(sources), BITS, generator=seeded, dtype=torch.float32, device="cpu")
        x = x.to(matrix.device)
        for _ in range(ROUNDS):
            x = hop(x, None, index, matrix.flipped, False) / targets
            x = hop(x, None, index, not matrix.flipped, False) / sources
        return sources * (x - (sources * x).sum(0) / sources.sum())
