"""Choose the side, the threads and the block size from the graph and the memory budget."""

from dataclasses import dataclass

import torch

from graphrec_torch.engine.forecast import Forecast, HopForecast, forecast
from graphrec_torch.engine.memory import format_size
from graphrec_torch.engine.program import Program
from graphrec_torch.engine.ranking import GROUP
from graphrec_torch.engine.runner import Runner, Schedule
from graphrec_torch.engine.settings import Settings
from graphrec_torch.errors import InputError
from graphrec_torch.kernels.csr import Csr

LISTED_BYTES = 96  # one listed item: its heap entry, its place in the block and its table row
ENTRY_BYTES = 48  # one entry of a sparse row: its row index, its sort key and their copies
TINY_JOB = 2e7  # users × entries; either side is done in about a millisecond
BLOCK_COST = 1e11  # lines; under a minute on a CPU, so that results keep coming
MATRIX_COST = 1.5  # a line of the dense matrix against one of a panel, which is more often cached


@dataclass(frozen=True)
class Plan:
    kernels: str
    users: int
    side: str
    block_size: int
    threads: int
    memory: int
    budget: int
    hops: tuple[HopForecast, ...]

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.threads, tuple(hop.way == "pull" for hop in self.hops))

    def __str__(self) -> str:
        hops = "".join(f"\n  hop {place}: {hop}" for place, hop in enumerate(self.hops, 1))
        return (
            f"Plan: {self.kernels}, from the {self.side} side; {self.users:,} users in blocks of "
            f"{self.block_size:,} on {self.threads} CPU thread{'s' * (self.threads > 1)}; "
            f"{format_size(self.memory)} of a budget of {format_size(self.budget)}{hops}"
        )


def make_plan(
    runner: Runner,
    program: Program | None,
    profiles: Csr,
    exclusions: int,
    items: int,
    k: int | None,
    settings: Settings,
    budget: int,
    explain: bool,
) -> Plan:
    """Plan lists of k items, or dense scores if k is None. `explain` forecasts even a small job."""
    users, inputs, footprint = len(profiles), profiles.width, runner.footprint()
    per_user = footprint.per_user + (8 * items if k is None else LISTED_BYTES * k) + 1
    entries = len(profiles.indices) + (exclusions if inputs == 1 else 0)  # a shared list sorts them
    per_user += ENTRY_BYTES * entries // max(users, 1)
    per_user += footprint.per_candidate * min(GROUP * (k or 0), items)
    least = footprint.fixed + footprint.per_thread + per_user
    _require(least, budget, "This job")

    expected: Forecast | None = None
    may_build = k is not None and settings.side == "auto" and 1 < inputs < users
    may_build &= users * len(profiles.indices) > TINY_JOB
    if program and users and (explain or may_build or users > runner.small_job):
        counts = torch.bincount(profiles.indices, minlength=inputs)
        expected = forecast(program, counts.float() / users, runner)

    side, fixed = "user", footprint.fixed
    matrix = 4 * inputs * (items + 32) + 512 * items  # with the exclusion bits of one task
    if k is not None and settings.side == "item":
        _require(least + matrix, budget, "side=item")
        side, fixed = "item", fixed + matrix
    elif may_build and program and expected and least + 2 * matrix <= budget:
        built = forecast(program, counts.new_ones(inputs).float() / inputs, runner)
        applied = MATRIX_COST * (len(profiles.indices) + 4 * users + 8 * inputs) * items
        if inputs * built.cost + applied < users * expected.cost:
            side, fixed, expected = "item", fixed + matrix, built

    threads = settings.thread_count()
    if footprint.per_thread:  # leave a quarter of the budget for the blocks
        threads = max(1, min(threads, (budget - fixed) * 3 // 4 // footprint.per_thread))
    fixed += threads * footprint.per_thread
    block_size = footprint.block_size
    if k is None and not footprint.per_user:  # dense scores are used soonest from the cache
        block_size = max((1 << 22) // max(items, 1) // 16 * 16, 64 * threads)
    elif expected and footprint.per_thread:
        block_size = min(
            block_size, max(int(BLOCK_COST * runner.lanes / (expected.cost + 1)), 4096)
        )
    block_size = min(settings.block_size or block_size, (budget - fixed) // per_user, users)
    block_size = max(block_size, 1)
    memory = fixed + block_size * per_user
    hops = expected.hops if expected else ()
    return Plan(runner.name, users, side, block_size, threads, memory, budget, hops)


def _require(needed: int, budget: int, subject: str) -> None:
    if needed > budget:
        raise InputError(
            f"{subject} needs {format_size(needed * 1.001)} of working memory, and the budget is "
            f"{format_size(budget)}. Free some memory, or allow more with memory=."
        )
