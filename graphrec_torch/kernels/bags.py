"""Long rows cut into bags, because a float32 sum over a hub's edges drifts past 1e-5."""

from typing import NamedTuple

import torch
from torch import Tensor

from graphrec_torch.kernels.layout import SLOT_EDGES


class Bags(NamedTuple):
    """CSR `starts` with a row for each bag, and the way back to the rows that were cut."""

    starts: Tensor
    firsts: Tensor | None = None  # each row's first bag
    extras: Tensor | None = None  # all other bags
    owners: Tensor | None = None  # their rows

    @classmethod
    def of(cls, starts: Tensor, dtype: torch.dtype) -> "Bags":
        lengths = starts.diff()
        if dtype == torch.float64 or not len(lengths) or int(lengths.max()) <= 2 * SLOT_EDGES:
            return cls(starts)
        counts = ((lengths.long() - 1) // SLOT_EDGES).clamp_(min=0) + 1
        rows, firsts = torch.repeat_interleave(counts), counts.cumsum(0) - counts
        within = torch.arange(len(rows), device=starts.device) - firsts[rows]
        cuts = torch.cat([starts[rows] + SLOT_EDGES * within.int(), starts[-1:]])
        extras = within.nonzero()[:, 0]
        return cls(cuts, firsts, extras, rows[extras])

    def joined(self, sums: Tensor) -> Tensor:
        """Each row's sum, from those of the bags."""
        if self.firsts is None or self.extras is None or self.owners is None:
            return sums
        hubs, hub_of_bag = self.owners.unique_consecutive(return_inverse=True)
        rest = sums.new_zeros(len(hubs), sums.shape[1], dtype=torch.float64)
        rest.index_add_(0, hub_of_bag, sums.index_select(0, self.extras).double())
        return sums.index_select(0, self.firsts).index_add_(0, hubs, rest.to(sums.dtype))
