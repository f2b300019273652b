"""Choose the side, the savings, the threads and the block size from the graph and the budget.

Costs count vectors read or written. A vector holds one node's scores for one panel of users.
"""

from collections.abc import Sequence

import torch

from graphrec_torch.engine.forecast import Forecast, forecast
from graphrec_torch.engine.jobs import Job
from graphrec_torch.engine.memory import format_size
from graphrec_torch.engine.plan import Plan
from graphrec_torch.engine.program import Program
from graphrec_torch.engine.ranking import GROUP
from graphrec_torch.engine.repeats import Repeats
from graphrec_torch.engine.runners.cpu import CpuRunner
from graphrec_torch.engine.runners.dense import DenseRunner
from graphrec_torch.engine.runners.protocol import CPU_SCORES, Runner
from graphrec_torch.engine.runners.sparse_rows import SparseRowsRunner
from graphrec_torch.engine.settings import Settings
from graphrec_torch.errors import InputError

LISTED_BYTES = 96  # one listed item: its heap entry, its entry in the block and its table row
ENTRY_BYTES = 48  # one entry of a sparse row: its row index, its sort key and their copies
SCORE_BYTES = 8  # one dense score, and its copy
EXCLUSION_BYTES = 512  # on the item side, one item's bits for the 4,096 users of a task
TINY_JOB = 2e7  # users × entries; either side is done in about a millisecond
BLOCK_COST = 1e11  # under a minute on a CPU, so that results keep coming
BOUNDED_SHARE = 1 / 16  # of the forecast cost, that is left with a bound on the last hop
MOST_LISTED = 1 << 25  # items in a block's lists, which are held until it is complete
SMALLEST_BLOCK = 4096  # users; BLOCK_COST never makes a block smaller than this
MATRIX_COST = 1.5  # reading the dense matrix, relative to a panel, which is more often in cache
RANKING_ROWS, WRITING_ROWS = 4, 8  # one user's ranking, and writing a matrix row, in rows read
BOUNDED_COST = 5e9  # of a job, from which a bound is tried; the trial costs a few hundred users
SHORT_PROFILE = 4  # entries; longer ones are seldom equal
REPEATED_SHARE = 0.1  # of the users, from which ranking equal ones once pays
REPEAT_BYTES = 96  # for each user, while equal users are being found
RELOAD_ROWS = 4 / 4096  # a user's share in fetching a row from memory, which each task does anew


class Planner:
    """Plans one job, whose operator has so many `items` as outputs."""

    def __init__(self, runner: Runner, program: Program | None, job: Job, items: int):
        self.runner, self.program, self.job, self.items = runner, program, job, items
        self.users, self.inputs = len(job), job.profiles.width
        self.footprint = runner.footprint()
        counts_ranks = job.targets is not None and isinstance(runner, CpuRunner)
        self.holds_scores = job.k is None and not counts_ranks

    def plan(self, settings: Settings, budget: int, explain: bool, spans: Sequence[range]) -> Plan:
        footprint, per_user = self.footprint, self._bytes_per_user()
        least = footprint.fixed + footprint.per_thread + per_user
        _require(least, budget, "This job")
        least += max(footprint.per_matrix_row - per_user, 0)  # on the item side, beside the matrix
        if settings.side == "item" and self.job.k is not None:
            _require(least + self._matrix_bytes(), budget, "side=item")
        side, expected = self._side(settings.side, budget - least, explain)
        fixed = footprint.fixed + (self._matrix_bytes() if side == "item" else 0)

        repeats = self._repeats(spans, (budget - least - fixed) // 4)
        fixed += 0 if repeats is None else self._repeat_bytes()

        threads = settings.thread_count()
        if footprint.per_thread:  # leave a quarter of the budget for the blocks
            threads = max(1, min(threads, (budget - fixed) * 3 // 4 // footprint.per_thread))
        fixed += threads * footprint.per_thread
        bound = self._bound(side, expected)
        wanted = settings.block_size or self._best_block_size(expected, threads, bound is not None)
        block_size = max(min(wanted, (budget - fixed) // per_user, self.users), 1)
        matrix_block_size = self._matrix_block_size(budget - fixed) if side == "item" else 0
        # The matrix is complete before the first user is ranked, so the two share their memory.
        memory = fixed + max(block_size * per_user, matrix_block_size * footprint.per_matrix_row)
        return Plan(
            self.runner.name, self.users, side, block_size, matrix_block_size, threads, memory,
            budget, expected.hops if expected else (), bound, repeats,
        )  # fmt: skip

    def _bound(self, side: str, expected: Forecast | None) -> float | None:
        if side != "user" or expected is None or not isinstance(self.runner, CpuRunner):
            return None
        is_long = self.users * expected.cost / self.runner.lanes >= BOUNDED_COST
        return self.runner.bound_for(self.job) if is_long else None

    def _repeats(self, spans: Sequence[range], spare: int) -> Repeats | None:
        """Which users are equal, if enough are, and their lists can be kept."""
        job, fewest = self.job, REPEATED_SHARE * self.users
        if not job.k or self.users <= SMALLEST_BLOCK:
            return None
        shares_one_list = self.inputs == 1
        only_adds_rows = isinstance(self.runner, DenseRunner | SparseRowsRunner)
        if shares_one_list or only_adds_rows:  # ranking a user is as quick as comparing them
            return None
        if self._repeat_bytes() > spare:
            return None
        short_profiles = int((job.profiles.lengths() <= SHORT_PROFILE).sum())
        if short_profiles < 2 * fewest:
            return None
        repeats = Repeats.of(job, spans)
        return repeats if self.users - len(repeats.firsts) >= fewest else None

    def _repeat_bytes(self) -> int:
        entries = len(self.job.profiles.indices) + len(self.job.excluded.indices)
        return self.users * (REPEAT_BYTES + SCORE_BYTES * (self.job.k or 0)) + ENTRY_BYTES * entries

    def _matrix_block_size(self, spare: int) -> int:
        """It depends on the input nodes, each of which walks like a user, and not on the users."""
        fitting = spare // max(self.footprint.per_matrix_row, 1)
        return max(min(self.footprint.block_size, fitting, self.inputs), 1)

    def _bytes_per_user(self) -> int:
        job, k = self.job, self.job.k
        entries = len(job.profiles.indices)
        if self.inputs == 1:  # a list that all users share sorts their exclusions
            entries += len(job.excluded.indices)
        results = SCORE_BYTES * self.items if self.holds_scores else LISTED_BYTES * (k or 1)
        ranking = self.footprint.per_candidate * min(GROUP * (k or 0), self.items)
        rows = ENTRY_BYTES * entries // max(self.users, 1)
        return max(self.footprint.per_user + results + ranking + rows, 1)

    def _matrix_bytes(self) -> int:
        """The item side's float32 matrix, with its rows padded, and the exclusions beside it."""
        return 4 * self.inputs * (self.items + GROUP) + EXCLUSION_BYTES * self.items

    def _side(self, asked: str, spare: int, explain: bool) -> tuple[str, Forecast | None]:
        """The side, and the forecast of the walks that it makes, where one is worth its time."""
        users, inputs, entries = self.users, self.inputs, self.job.profiles.indices
        lists = self.job.k is not None
        side = "item" if lists and asked == "item" else "user"
        undecided = (
            lists and asked == "auto" and 1 < inputs < users and users * len(entries) > TINY_JOB
        )
        if not (self.program and users and (explain or undecided or users > self.runner.small_job)):
            return side, None
        lanes, push_cost = self.runner.lanes, self.runner.push_cost
        shares = torch.bincount(entries, minlength=inputs).float() / users
        walking = forecast(self.program, shares, lanes, push_cost)
        if undecided and self.program.is_linear() and 2 * self._matrix_bytes() <= spare:
            building = forecast(self.program, torch.full_like(shares, 1 / inputs), lanes, push_cost)
            rows_read = len(entries) + RANKING_ROWS * users + WRITING_ROWS * inputs
            rows_read += int(RELOAD_ROWS * users * inputs)
            # Both sides leave out a division by `lanes`: a forecast and a vector cover that many.
            if inputs * building.cost + MATRIX_COST * rows_read * self.items < users * walking.cost:
                return "item", building
        return side, walking

    def _best_block_size(self, expected: Forecast | None, threads: int, bounded: bool) -> int:
        """The block size if memory were no object."""
        footprint, lanes = self.footprint, self.runner.lanes
        on_numba = footprint.per_thread > 0
        if on_numba and self.holds_scores:  # dense scores should still be cached when used
            return max(CPU_SCORES // max(self.items, 1) // lanes * lanes, 4 * lanes * threads)
        if on_numba and expected:
            cost = expected.cost * (BOUNDED_SHARE if bounded else 1)
            affordable = min(int(BLOCK_COST * lanes / (cost + 1)), MOST_LISTED // (self.job.k or 1))
            return min(footprint.block_size, max(affordable, SMALLEST_BLOCK))
        return footprint.block_size


def _require(needed: int, budget: int, subject: str) -> None:
    if needed > budget:
        raise InputError(
            f"{subject} needs {format_size(needed * 1.001)} of working memory, and the budget is "
            f"{format_size(budget)}. Free some memory, or allow more with memory=."
        )
