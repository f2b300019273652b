"""The connected components of the user-item graph, and runs of them as graphs of their own."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.formula.hops import Hops
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.kernels.union_find import first_nodes
from graphrec_torch.operators import Sparse


class Membership:
    """The component of each user, or of each item."""

    def __init__(self, labels: np.ndarray, components: int, device: torch.device):
        self.labels = torch.as_tensor(labels, device=device)
        self.counts = np.bincount(labels, minlength=components)
        self._offsets = np.concatenate([[0], self.counts.cumsum()])
        self._sorted = self.labels.argsort(stable=True)
        self._positions = self._sorted.argsort()

    def nodes(self, run: range) -> Tensor:
        """The nodes of consecutive components: by component, and within each in their own order."""
        return self._sorted[self._offsets[run.start] : self._offsets[run.stop]]

    def positions(self, nodes: Tensor, run: range) -> Tensor:
        """Where these nodes stand in `self.nodes(run)`."""
        return self._positions[nodes] - int(self._offsets[run.start])


class Components(NamedTuple):
    """A component's side is the smaller of its numbers of users and items.

    Components are numbered by falling side, and within one side, those with more users than items
    come last. A node without edges is a component of side 0.
    """

    users: Membership
    items: Membership
    sides: np.ndarray

    def subgraph(self, clicks: Sparse, run: range) -> Sparse:
        """The block-diagonal matrix of consecutive components."""
        if len(self.sides) == 1:
            return clicks
        rows = clicks.rows().take(self.users.nodes(run))
        columns = self.items.positions(rows.indices, run).int()
        width = len(self.items.nodes(run))
        return Sparse.from_rows(Csr(rows.indptr, columns, rows.values, width), clicks.anchor)


def components(hops: Hops) -> Components:
    """Found once, and kept in `hops`."""
    if Components not in hops.memo:
        clicks = hops.user_item
        firsts, labels = np.unique(first_nodes(clicks.rows()), return_inverse=True)
        layers = np.split(labels, [clicks.shape[0]])
        users, items = (np.bincount(layer, minlength=len(firsts)) for layer in layers)
        sides = np.minimum(users, items)
        order = np.lexsort((users > items, -sides))
        numbers = order.argsort()
        of_users, of_items = (Membership(numbers[at], len(order), clicks.device) for at in layers)
        hops.memo[Components] = Components(of_users, of_items, sides[order])
    return hops.memo[Components]
