"""Which users share a panel. It changes no score, but similar users walk mostly the same edges."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.engine.numbering import Numbering
from graphrec_torch.engine.program import Program
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.kernels.hop import hop
from graphrec_torch.operators import Sparse

BITS = 16  # of the hash of a long profile
ROUNDS = 2  # of averaging over neighbours
LONG_PROFILE = 8  # entries, on average
MANY_USERS = 4096  # for fewer, finding the regions costs more than it saves


class UserOrder:
    def __init__(self, program: Program, inputs: Numbering):
        self.inputs, self.first = inputs, program.steps[0].matrix if program.steps else None
        self.selection: Sparse | None = None  # of some columns, as a blend's members begin with
        if isinstance(first := self.first, Sparse) and first.edges.count == first.shape[1]:
            later = (step for step in program.steps if step.source == program.steps[0].target)
            self.selection, self.first = first, next((step.matrix for step in later), None)

    def of(self, profiles: Csr) -> Tensor:
        """The users, with similar ones next to each other."""
        long = len(profiles.indices) >= LONG_PROFILE * len(profiles)
        if long and len(profiles) >= MANY_USERS and self._regions is not None:
            keys = self._by_region(profiles, self._regions)
        else:
            keys = self._by_hubs(profiles)
        return keys.argsort(stable=True)

    def _by_hubs(self, profiles: Csr) -> Tensor:
        """A short profile's walk is mostly that of its two nodes of highest degree."""
        users, positions = profiles.row_indices(), self.inputs.positions[profiles.indices].long()
        nothing = positions.new_full((len(profiles),), profiles.width)
        first = nothing.scatter_reduce(0, users, positions, "amin")
        others = positions.masked_fill(positions == first[users], profiles.width)
        second = nothing.scatter_reduce(0, users, others, "amin")
        return first * (profiles.width + 1) + second

    def _by_region(self, profiles: Csr, regions: Tensor) -> Tensor:
        """A SimHash: the signs of the sum of a profile's vectors, which similar ones share."""
        sums = F.embedding_bag(
            profiles.indices, regions, profiles.indptr, mode="sum", include_last_offset=True
        )
        return ((sums > 0) << torch.arange(BITS, device=sums.device)).sum(1)

    @cached_property
    def _regions(self) -> Tensor | None:
        """A random vector for each input node, smoothed so that nearby nodes have similar ones."""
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
        # Centred, or all sums would have the same signs. Hubs count more, as they do in a walk.
        x = sources.float().square() * (x - (sources * x).sum(0) / sources.sum())
        if (back := self.selection) is not None:
            x = hop(x, None, back.edges.index, not back.flipped, False)
        return x
