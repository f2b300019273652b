"""Dense blocks in torch: the reference backend, and the way for operators that are not linear."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.engine.numbering import Order
from graphrec_torch.engine.ranking import CANDIDATE_BYTES, GROUP, best_of
from graphrec_torch.engine.runner import Footprint, Runner, Schedule
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Operator, Sparse
from graphrec_torch.operators.arithmetic import columns_for


class PlainRunner:
    lanes = push_cost = small_job = 1

    def __init__(self, operator: Operator, items: Order, backend: str):
        self.operator, self.items, self.backend = operator, items, backend
        self.name = f"dense blocks, backend={backend}"
        self.dtype = torch.promote_types(operator.dtype, torch.float32)
        self.arithmetic = columns_for(backend, self.dtype)

    def footprint(self) -> Footprint:
        parts = [part for part in self.operator.modules() if isinstance(part, Operator)]
        widest = max(1, *(max(part.shape) for part in parts))
        edges = sum(s.edges.count for s in parts if isinstance(s, Sparse))
        on_gpu = self.operator.device.type == "cuda"
        block_size = max(64, ((1 << 28) if on_gpu else (1 << 22)) // widest // 32 * 32)
        return Footprint(
            20 * edges, 0, 6 * widest * self.dtype.itemsize, block_size, CANDIDATE_BYTES
        )

    def top_k(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None, k: int, schedule: Schedule
    ) -> tuple[Tensor, Tensor]:
        columns, count = self._columns(profiles), len(self.items.nodes)
        columns[excluded.indices.long(), excluded.row_indices()] = columns.new_zeros(())
        if allowed is not None:
            columns *= allowed[:, None]
        ordered = columns.new_empty(count + -count % GROUP, len(profiles))
        torch.index_select(columns, 0, self.items.nodes, out=ordered[:count])
        ordered[count:] = 0
        return best_of(ordered.T, k, self.items, ordered.unflatten(0, (-1, GROUP)).amax(1).T)

    def scores(self, profiles: Csr, schedule: Schedule) -> Tensor:
        return self._columns(profiles).T.contiguous()

    def from_item_side(self, block_size: int, schedule: Schedule) -> "MatrixRanker":
        return MatrixRanker(self, self.operator.shape[0], self.items, block_size, schedule)

    def release(self) -> None:
        pass

    def _columns(self, profiles: Csr) -> Tensor:
        x = self.operator.anchor.new_zeros(profiles.width, len(profiles), dtype=self.dtype)
        x[profiles.indices.long(), profiles.row_indices()] = profiles.weights().to(self.dtype)
        return self.operator.walk(x, self.arithmetic).float()


class MatrixRanker:
    """The item side: profiles times the operator's dense matrix, whose columns are in tie order."""

    def __init__(
        self, runner: Runner, inputs: int, items: Order, block_size: int, schedule: Schedule
    ):
        count, self.items = len(items.nodes), items
        self.matrix = torch.zeros(
            inputs, count + -count % GROUP, dtype=torch.float32, device=items.nodes.device
        )
        for nodes in torch.arange(inputs, device=items.nodes.device).split(block_size):
            scores = runner.scores(Csr.one_hot(nodes, inputs), schedule)
            self.matrix[nodes, :count] = scores[:, items.nodes]

    def top_k(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None, k: int, schedule: Schedule
    ) -> tuple[Tensor, Tensor]:
        scores = F.embedding_bag(
            profiles.indices, self.matrix, profiles.indptr, mode="sum",
            per_sample_weights=profiles.weights().float(), include_last_offset=True,
        )  # fmt: skip
        barred = excluded.row_indices(), self.items.places[excluded.indices].long()
        scores[barred] = scores.new_zeros(())  # a plain 0 would be copied from the host
        if allowed is not None:
            scores[:, : len(allowed)] *= allowed[self.items.nodes]
        return best_of(scores, k, self.items)


class SharedListRanker:
    """For an operator with one input: every user's list is a stretch of the same list."""

    def __init__(self, runner: Runner, items: Order):
        profile = Csr.one_hot(torch.zeros(1, device=items.nodes.device), 1)
        self.scores, self.items = runner.scores(profile, Schedule())[0], items
        self.unweighted = self._sorted(self.scores)

    def top_k(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None, k: int, schedule: Schedule
    ) -> tuple[Tensor, Tensor]:
        items, scores, positions = (
            self.unweighted if allowed is None else self._sorted(self.scores * allowed)
        )
        amounts = scores.new_zeros(len(profiles))
        amounts.index_add_(0, profiles.row_indices(), profiles.weights().float())
        # Each excluded item moves the user's later ranks one position down the shared list.
        barred = Csr.from_pairs(
            excluded.row_indices(), positions[excluded.indices], len(excluded), len(items)
        )
        users = barred.row_indices()
        first_moved = (barred.indices - _within(users)).clamp_(max=k)
        steps = items.new_ones(len(profiles), k + 1)
        steps.index_put_((users, first_moved), steps.new_ones(()), accumulate=True)
        chosen = steps[:, :k].cumsum(1, dtype=torch.int32).sub_(1).clamp_(max=len(items) - 1)
        best = scores[chosen].mul_(amounts.relu()[:, None])
        unused = ~(best > 0)
        return items[chosen].masked_fill_(unused, -1), best.masked_fill_(unused, 0)

    def _sorted(self, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Items and scores, best first and then one unused place, and each item's position."""
        scores = torch.where(scores > 0, scores, 0)[self.items.nodes]
        scores, order = scores.sort(descending=True, stable=True)
        items = self.items.nodes[order].int()
        positions = torch.empty_like(order)
        positions[items] = torch.arange(len(items), device=items.device)
        return F.pad(items, (0, 1), value=-1), F.pad(scores, (0, 1)), positions


def _within(owners: Tensor) -> Tensor:
    """Each entry's place among its owner's, for owners in ascending order."""
    return torch.arange(len(owners), device=owners.device) - torch.searchsorted(owners, owners)
