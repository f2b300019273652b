"""How a history becomes the sparse row that an operator starts from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Sparse

# A layer that users have edges to; or "users", which marks who the user is; or "constant", which is
# a single 1 for everybody.
Layer = str


@dataclass(frozen=True, eq=False)
class Part:
    """A stretch of the profile: one layer of the history, less the nodes that are not `live`."""

    layer: Layer
    live: Tensor | None = None
    normalized: bool = False

    def of(self, history: Csr) -> Csr:
        if self.live is None and not self.normalized:
            return history
        values, owners = history.weights().detach().double(), history.row_indices()
        if self.live is not None:
            values = values * self.live[history.indices.long()]
        if self.normalized:
            totals = values.new_zeros(len(history)).index_add_(0, owners, values)[owners]
            values = torch.where(totals > 0, values / totals, 0)
        return history.with_values(values.float())


def profiles(parts: Sequence[Part], history: Callable[[Layer], Csr]) -> Csr:
    """The parts side by side, for the users whose layers `history` gives."""
    return Csr.side_by_side([part.of(history(part.layer)) for part in parts])


def stretch(first: int, width: int, total: int, like: Tensor) -> Sparse:
    """The operator that picks `width` columns of a profile, from `first` on."""
    columns = torch.arange(first, first + width, device=like.device)
    return Sparse.from_rows(Csr.one_hot(columns, total), like).T
