"""How a history becomes the sparse row that an operator starts from."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from graphrec_torch.formula.histories import Histories, Layer
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Sparse


@dataclass(frozen=True, eq=False)
class ProfilePart:
    """The columns of a profile that hold a user's history in one layer.

    `mask` has a factor for each node of the layer. With `recency`, an entry is weighed by
    (1 + n)^-recency, where n counts the user's later ones. `normalized` then scales the row to
    sum to 1.
    """

    layer: Layer
    mask: Tensor | None = None
    normalized: bool = False
    recency: float = 0

    def of(self, histories: Histories) -> Csr:
        history = histories.rows(self.layer)
        if self.recency:
            factors = (histories.later(self.layer).double() + 1).pow_(-self.recency)
            if history.values is not None:
                factors *= history.values.detach()
            history = history.with_values(factors.float())
        if self.layer == "clicks":
            history = history.coalesced()
        if self.mask is None and not self.normalized:
            return history
        values, rows = history.weights().detach().double(), history.row_indices()
        if self.mask is not None:
            values = values * self.mask[history.indices.long()]
        if self.normalized:
            totals = values.new_zeros(len(history)).index_add_(0, rows, values)[rows]
            values = torch.where(totals > 0, values / totals, 0)
        return history.with_values(values.float())


def profiles(parts: Sequence[ProfilePart], histories: Histories) -> Csr:
    """The parts side by side."""
    return Csr.side_by_side([part.of(histories) for part in parts])


def column_slice(first: int, width: int, total: int, like: Tensor) -> Sparse:
    """The operator that picks `width` columns of a profile, from `first` on."""
    columns = torch.arange(first, first + width, device=like.device)
    return Sparse.from_rows(Csr.one_hot(columns, total), like).T
