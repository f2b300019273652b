"""Dense blocks in torch: the reference backend, and the way for operators without a program."""

import torch
from torch import Tensor

from graphrec_torch.engine.numbering import Numbering
from graphrec_torch.engine.ranking import CANDIDATE_BYTES, GROUP, best_of
from graphrec_torch.engine.runners.protocol import CPU_SCORES, GPU_SCORES, Footprint, Schedule
from graphrec_torch.engine.runners.rankers import MatrixRanker
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Operator, Sparse
from graphrec_torch.operators.arithmetic import columns_for

LIVE_BLOCKS = 6  # an allowance for the dense blocks that a formula holds at once
EDGE_BYTES = 20  # two int64 indices and a float32 weight


class PlainRunner:
    lanes = push_cost = small_job = 1

    def __init__(self, operator: Operator, items: Numbering, backend: str):
        self.operator, self.items, self.backend = operator, items, backend
        self.name = f"dense blocks, backend={backend}"
        self.dtype = torch.promote_types(operator.dtype, torch.float32)
        self.arithmetic = columns_for(backend, self.dtype)

    def footprint(self) -> Footprint:
        parts = [part for part in self.operator.modules() if isinstance(part, Operator)]
        widest = max(1, *(max(part.shape) for part in parts))
        edges = sum(s.edges.count for s in parts if isinstance(s, Sparse))
        on_gpu = self.operator.device.type == "cuda"
        block_size = max(64, (GPU_SCORES if on_gpu else CPU_SCORES) // widest // 32 * 32)
        per_user = LIVE_BLOCKS * widest * self.dtype.itemsize
        return Footprint(
            fixed=EDGE_BYTES * edges,
            per_user=per_user,
            block_size=block_size,
            per_candidate=CANDIDATE_BYTES,
            per_matrix_row=MatrixRanker.bytes_per_row(per_user, self.operator.shape[1]),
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

    def from_item_side(self, block_size: int, schedule: Schedule) -> MatrixRanker:
        return MatrixRanker(self, self.operator.shape[0], self.items, block_size, schedule)

    def release(self) -> None:
        pass

    def _columns(self, profiles: Csr) -> Tensor:
        x = self.operator.anchor.new_zeros(profiles.width, len(profiles), dtype=self.dtype)
        x[profiles.indices.long(), profiles.row_indices()] = profiles.weights().to(self.dtype)
        return self.operator.walk(x, self.arithmetic).float()
