"""Runs an operator that is one sparse matrix on a CPU, without laying that matrix out anew."""

import sys
from collections.abc import Callable
from typing import Self

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.engine.numbering import Numbering
from graphrec_torch.engine.program import INPUT, Program
from graphrec_torch.engine.runners.protocol import CPU_SCORES, Footprint, Schedule, empty_lists
from graphrec_torch.kernels.cpu import sparse_rows
from graphrec_torch.kernels.cpu.heap import new_heaps
from graphrec_torch.kernels.cpu.sparse_rows import Scratch
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Sparse
from graphrec_torch.threads import in_threads

TASK = 1024  # users
LONGEST_ROWS = 1024  # entries on average; longer rows overlap, and panels share them


class SparseRowsRunner:
    """A user's scores are a weighted sum of the few short rows that their profile names."""

    name, lanes, push_cost, small_job = "rows of a sparse matrix", 1, 1, sys.maxsize

    def __init__(self, program: Program, items: Numbering):
        (step,) = program.steps
        assert isinstance(step.matrix, Sparse)
        self.program, self.matrix, self.items = program, step.matrix.rows().arrays(), items
        self.row_scale, self.column_scale = step.scale.numpy(), program.scale.numpy()
        self.idle: list[Scratch] = []  # kept for the next task

    def __reduce__(self) -> tuple[type, tuple[Program, Numbering]]:
        return type(self), (self.program, self.items)  # a copy has its own sums

    @staticmethod
    def can_run(program: Program) -> bool:
        match program.steps:
            case [step] if isinstance(step.matrix, Sparse) and step.target != INPUT:
                return step.matrix.edges.count <= LONGEST_ROWS * step.height
        return False

    def footprint(self) -> Footprint:
        return Footprint(64 * TASK, per_thread=20 * len(self.column_scale))

    def top_k(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None, k: int, schedule: Schedule
    ) -> tuple[Tensor, Tensor]:
        scale = self.column_scale if allowed is None else self.column_scale * allowed.numpy()
        items, scores = empty_lists(profiles, k)
        rows, barred = profiles.arrays(), excluded.arrays()
        order = self.items.positions.numpy(), self.items.nodes.numpy()

        def rank(users: slice, scratch: Scratch) -> None:
            own, their = ((part[0][users.start :], *part[1:]) for part in (rows, barred))
            heap, lists = new_heaps(1, k)[0], (items[users], scores[users])
            sparse_rows.rank_users(
                self.matrix, self.row_scale, own, scale, their, *order, scratch, heap, *lists
            )

        self._in_tasks(rank, len(profiles), TASK, schedule)
        return torch.from_numpy(items), torch.from_numpy(scores)

    def scores(self, profiles: Csr, schedule: Schedule) -> Tensor:
        scale, (indptr, *entries) = self.column_scale, profiles.arrays()
        out = np.empty((len(profiles), len(scale)), np.float32)

        def score(users: slice, scratch: Scratch) -> None:
            own, sums = (indptr[users.start :], *entries), scratch.sums
            sparse_rows.score_users(self.matrix, self.row_scale, own, scale, sums, out[users])

        self._in_tasks(score, len(out), CPU_SCORES // 4 // len(scale) + 1, schedule)
        return torch.from_numpy(out)

    def from_item_side(self, block_size: int, schedule: Schedule) -> Self:
        return self

    def release(self) -> None:
        del self.idle[1:]

    def _in_tasks(
        self, run: Callable[[slice, Scratch], None], users: int, size: int, schedule: Schedule
    ) -> None:
        def task(first: int) -> None:
            try:
                scratch = self.idle.pop()
            except IndexError:
                scratch = Scratch.allocate(len(self.column_scale))
            run(slice(first, first + size), scratch)
            self.idle.append(scratch)

        in_threads(task, range(0, users, size), schedule.threads)
