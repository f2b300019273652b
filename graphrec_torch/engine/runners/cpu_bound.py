"""What the CPU's kernels need to bound a program's last step, and whether a hop's bound pays."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.engine.numbering import Numbering
from graphrec_torch.engine.program import StepMatrix
from graphrec_torch.kernels.cpu import bounded_hop
from graphrec_torch.kernels.cpu.bounded_hop import Bound, Scratch
from graphrec_torch.kernels.cpu.code import Code, Rows, Workspace
from graphrec_torch.kernels.cpu.heap import new_heaps
from graphrec_torch.kernels.cpu.lanes import LANES
from graphrec_torch.kernels.cpu.walk import PUSH_COST
from graphrec_torch.operators import Sparse

TRIAL_USERS = 4 * LANES  # on whom a bound is tried
# The hubs that every panel pulls may have so many edges, relative to those of a whole hop.
HUB_SHARES = (1 / 256, 1 / 64, 1 / 16)
EDGE_COST = 3  # of an edge in a bounded hop, with its share of the scans, relative to a whole one's


class LastStep:
    """The matrix that adds to the result last. Arrays over the items are in their tie order."""

    def __init__(self, matrix: StepMatrix, items: Numbering):
        self.matrix, self.items = matrix, items

    @cached_property
    def norms(self) -> np.ndarray | None:
        """Of each item's column, where the matrix is dense."""
        if not isinstance(self.matrix, Tensor):
            return None
        parts = self.matrix.detach().split(4096, 1)
        norms = [torch.linalg.vector_norm(part, dim=0, dtype=torch.float64) for part in parts]
        return torch.cat(norms)[self.items.nodes].float().numpy()

    def can_bound_hop(self) -> bool:
        if not isinstance(self.matrix, Sparse):
            return False
        return self.matrix.weights is None or not bool((self.matrix.weights < 0).any())

    def bound(self, scale: np.ndarray, ratio: float) -> Bound:
        return Bound.of(self._caps(scale), ratio)

    def best_ratio(
        self, code: Code, space: Workspace, rows: Rows, scale: np.ndarray, barred: Rows, k: int
    ) -> float | None:
        """The `Bound.ratio` under which the TRIAL_USERS `rows` walk the fewest edges.

        It is None if a whole hop is better.
        """
        assert isinstance(self.matrix, Sparse)
        users, caps = np.arange(TRIAL_USERS), self._caps(scale)
        own = Scratch.allocate(len(space.frontier), k)._replace(is_trial=True)
        lists = np.empty((TRIAL_USERS, k), np.int32), np.empty((TRIAL_USERS, k), np.float32)
        arguments = code, space, rows, users, scale, barred, new_heaps(LANES, k), *lists

        def work(ratio: float) -> np.ndarray:
            """The edges that a panel walks, and those of its whole hop."""
            own.work[:] = 0
            bounded_hop.rank_users(*arguments, Bound.of(caps, ratio), own)
            return own.work * LANES / TRIAL_USERS

        order = np.argsort(-caps)
        if not (highest := 2 * float(caps[order[0]])):
            return None
        degrees = self.matrix.counts(incoming=True)[self.items.nodes].numpy()
        costs, pulled = {}, degrees[order].cumsum()
        costs[highest], whole = work(highest)  # above every cap, so no item is a hub
        whole = min(whole, pulled[-1] / PUSH_COST)
        for count in pulled.searchsorted(whole * np.array(HUB_SHARES)):
            # Just above this item's cap, so that those tied with it are no hubs.
            if (ratio := 1.001 * float(caps[order[count]])) and ratio not in costs:
                costs[ratio] = work(ratio)[0]
        best = min(costs, key=costs.__getitem__)
        return best if EDGE_COST * costs[best] < whole else None

    def _caps(self, scale: np.ndarray) -> np.ndarray:
        return np.abs(scale) * self._sums

    @cached_property
    def _sums(self) -> np.ndarray:
        """Of the weights into each item."""
        assert isinstance(self.matrix, Sparse)
        with torch.no_grad():
            sums = self.matrix(torch.ones(self.matrix.shape[0], dtype=torch.float64, device="cpu"))
        return sums[self.items.nodes].float().numpy()
