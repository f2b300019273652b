"""Runs an operator that is one dense matrix, such as EASE's, without copying that matrix."""

import sys
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.engine.numbering import Numbering
from graphrec_torch.engine.program import INPUT, Program
from graphrec_torch.engine.ranking import CANDIDATE_BYTES, GROUP, best_of
from graphrec_torch.engine.runners.protocol import CPU_SCORES, GPU_SCORES, Footprint, Schedule
from graphrec_torch.kernels.csr import Csr


class DenseRunner:
    """A user's scores are a weighted sum of the few rows that their profile names."""

    name, lanes, push_cost, small_job = "rows of a dense matrix", 1, 1, sys.maxsize

    def __init__(self, program: Program, items: Numbering):
        (step,) = program.steps
        assert isinstance(step.matrix, Tensor)
        self.matrix, self.items = step.matrix.detach(), items
        self.row_scale, self.column_scale = step.scale, program.scale

    @staticmethod
    def can_run(program: Program) -> bool:
        match program.steps:
            case [step] if isinstance(step.matrix, Tensor) and step.target != INPUT:
                return step.matrix.dtype in (torch.float32, torch.float64)
        return False

    def footprint(self) -> Footprint:
        width = self.matrix.shape[1] + GROUP
        scores = GPU_SCORES if self.matrix.is_cuda else CPU_SCORES
        per_user = width * (self.matrix.element_size() + 8)  # the sums, and two float32 copies
        return Footprint(max(scores // width, 64), per_user=per_user, per_candidate=CANDIDATE_BYTES)

    def scores(self, profiles: Csr, schedule: Schedule) -> Tensor:
        weights = profiles.weights() * self.row_scale[profiles.indices]
        sums = F.embedding_bag(
            profiles.indices, self.matrix, profiles.indptr, mode="sum",
            per_sample_weights=weights.to(self.matrix.dtype), include_last_offset=True,
        )  # fmt: skip
        return sums.float().mul_(self.column_scale)

    def top_k(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None, k: int, schedule: Schedule
    ) -> tuple[Tensor, Tensor]:
        scores, count = self.scores(profiles, schedule), len(self.items.nodes)
        scores[excluded.row_indices(), excluded.indices.long()] = scores.new_zeros(())
        if allowed is not None:
            scores *= allowed
        in_tie_order = F.pad(self.items.nodes.long(), (0, -count % GROUP))
        scores = scores.gather(1, in_tie_order.expand(len(scores), -1))
        scores[:, count:] = 0
        return best_of(scores, k, self.items)

    def from_item_side(self, block_size: int, schedule: Schedule) -> Self:
        return self

    def release(self) -> None:
        pass
