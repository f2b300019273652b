"""What the engine asks of each way to run a block."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor

from graphrec_torch.kernels.csr import Csr

# The scores in one block: what a CPU's cache holds, and what keeps a GPU busy.
CPU_SCORES, GPU_SCORES = 1 << 22, 1 << 28

# Told how many users of the block are done, by a runner whose blocks can take long.
WATCHER: ContextVar[Callable[[int], object] | None] = ContextVar("watcher", default=None)


class Footprint(NamedTuple):
    """The most users that a runner gains from in one block, and the bytes that it works in."""

    block_size: int
    fixed: int = 0
    per_thread: int = 0  # only the CPU's runner has a workspace for each thread
    per_user: int = 0
    per_candidate: int = 0  # for each item that the ranking searches
    per_matrix_row: int = 0  # for each row of the item-side matrix that is being built


class Schedule(NamedTuple):
    """The planner's choices that a runner needs. A CPU decides on `pulls` for each panel itself."""

    threads: int = 1
    pulls: tuple[bool, ...] = ()  # for each sparse hop; those not listed are pushed
    bound: float | None = None  # the ratio of a bound on a CPU's last hop, if that pays


def empty_lists(profiles: Csr, k: int) -> tuple[np.ndarray, np.ndarray]:
    return np.empty((len(profiles), k), np.int32), np.empty((len(profiles), k), np.float32)


class Ranker(Protocol):
    def top_k(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None, k: int, schedule: Schedule
    ) -> tuple[Tensor, Tensor]:
        """Items and scores, `[user, k]`, best first. Unused entries hold item -1 and score 0.

        `allowed`, a mask or float32 factors, multiplies each item's score before the cut.
        """


class Runner(Ranker, Protocol):
    name: str
    lanes: int  # the users in one panel
    push_cost: int  # of one edge, relative to pulling it
    small_job: int  # users; up to here, a forecast would cost about as much as it could save

    def footprint(self) -> Footprint: ...

    def scores(self, profiles: Csr, schedule: Schedule) -> Tensor:
        """Dense scores, `[user, item]`."""

    def from_item_side(self, block_size: int, schedule: Schedule) -> Ranker:
        """Build the operator as a dense matrix, and rank through that.

        A runner that needs memory beside the matrix builds `block_size` rows at a time.
        """

    def release(self) -> None:
        """Give back the memory that only a long job needs."""
