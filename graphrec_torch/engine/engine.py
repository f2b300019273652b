"""The engine: runs an operator over blocks of users, here or on a cluster."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from graphrec_torch.engine.jobs import Job, Lists
from graphrec_torch.engine.numbering import Numbering
from graphrec_torch.engine.plan import Plan
from graphrec_torch.engine.planner import Planner
from graphrec_torch.engine.program import Program
from graphrec_torch.engine.runners.cpu import CpuRunner
from graphrec_torch.engine.runners.dense import DenseRunner
from graphrec_torch.engine.runners.panels import LastLayout
from graphrec_torch.engine.runners.plain import PlainRunner
from graphrec_torch.engine.runners.protocol import Ranker, Runner
from graphrec_torch.engine.runners.rankers import SharedListRanker
from graphrec_torch.engine.runners.sparse_rows import SparseRowsRunner
from graphrec_torch.engine.settings import Settings
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.kernels.hop import triton_runs
from graphrec_torch.kernels.ranks import average_ranks
from graphrec_torch.operators import Operator
from graphrec_torch.threads import limited, thread_limit

logger = logging.getLogger(__name__)


class Engine:
    """Applies a fixed operator. Among equal scores the higher `popularity` wins, then the index."""

    def __init__(
        self,
        operator: Operator,
        popularity: Tensor,
        settings: Settings | None = None,
        last: LastLayout | None = None,
    ):
        self.operator, self.popularity, self._last = operator, popularity, last
        self.settings = settings or Settings()
        if self.settings.side == "item" and not operator.is_linear():  # it has no matrix
            self.settings = replace(self.settings, side="user")
        self.budget = self.settings.budget(operator.device)
        self._item_side: Ranker | None = None
        self._reduced_size: int | None = None  # of a block, after the GPU ran out of memory

    def top_k(
        self,
        profiles: Csr,
        k: int,
        excluded: Csr | None = None,
        allowed: Tensor | None = None,
        spans: Sequence[range] | None = None,
    ) -> Iterator[Lists]:
        """The best k positive scores of each profile, or of those in `spans`, block by block.

        `excluded` has a row of items for each profile. `allowed` is a mask over the items, or
        float32 factors of 0 or more, which multiply their scores before the best are chosen.
        """
        job = Job(profiles, self._or_empty(excluded, profiles), self._list_length(k), allowed)
        spans = [range(len(job))] if spans is None else spans
        plan = self._plan_to_run(job, spans)
        if (repeats := plan.repeats) is None:
            return (Lists(first, *lists) for first, lists in self._blocks(job, plan, spans))
        with thread_limit(self.settings.threads):
            distinct, own_spans = repeats.distinct(job, spans)
        blocks = self._blocks(distinct, replace(plan, repeats=None), own_spans)
        ranked = (Lists(first, *lists) for first, lists in blocks)
        return limited(repeats.expanded(ranked, spans), self.settings.threads)

    def scores(self, profiles: Csr) -> Iterator[tuple[int, Tensor]]:
        """Each block's first row and its dense scores, `[user, item]`, of every sign."""
        job = Job(profiles, self._or_empty(None, profiles))
        return ((first, scores) for first, (scores,) in self._blocks(job))

    def ranks(self, profiles: Csr, targets: Csr, excluded: Csr) -> Iterator[tuple[int, Tensor]]:
        """Each block's first row, and its targets' ranks among the items not excluded."""
        job = Job(profiles, excluded, targets=targets)
        return ((first, ranks) for first, (ranks,) in self._blocks(job))

    def propagate(self, profiles: Csr) -> None:
        """Do the work of `top_k` but for its ranking, so that a benchmark can tell them apart."""
        nothing = torch.zeros(self.operator.shape[1], dtype=torch.bool, device=self.operator.device)
        for _ in self._blocks(Job(profiles, self._or_empty(None, profiles), 0, nothing)):
            pass

    def plan(
        self,
        profiles: Csr,
        k: int | None,
        explain: bool = True,
        excluded: Csr | None = None,
    ) -> Plan:
        """How lists of k would be made, or dense scores if k is None.

        With `explain`, the plan forecasts its hops even if the job is too small to need that.
        """
        job = Job(profiles, self._or_empty(excluded, profiles), k and self._list_length(k))
        return self._plan(job, [range(len(job))], self.budget, explain)

    def _plan(self, job: Job, spans: Sequence[range], budget: int, explain: bool) -> Plan:
        with thread_limit(self.settings.threads):
            planner = Planner(self.runner, self.program, job, self.operator.shape[1])
            return planner.plan(self.settings, budget, explain, spans)

    @cached_property
    def program(self) -> Program | None:
        """The operator as steps, where the Numba or Triton kernels can run it."""
        device, backend = self.operator.device, self.settings.backend
        if (
            backend in ("auto", "triton")
            and self.operator.can_be_recorded()
            and all(self.operator.shape)
        ):
            needs_triton = backend == "triton" or device.type == "cuda"
            if not needs_triton or triton_runs(device):
                return Program.of(self.operator)
        return None

    @cached_property
    def runner(self) -> Runner:
        backend, threads = self.settings.backend, self.settings.thread_count()
        if self.program is None:
            return PlainRunner(self.operator, self._items, backend)
        if DenseRunner.can_run(self.program):
            return DenseRunner(self.program, self._items)
        if backend == "auto" and self.operator.device.type == "cpu":
            if SparseRowsRunner.can_run(self.program):
                return SparseRowsRunner(self.program, self._items)
            return CpuRunner(self.program, self._items, threads, self._last)
        from graphrec_torch.engine.runners.cuda import CudaRunner  # imports Triton

        return CudaRunner(self.program, self._items, threads, self._last)

    @cached_property
    def _items(self) -> Numbering:
        return Numbering(self.popularity)

    @cached_property
    def _shared_list(self) -> Ranker:
        return SharedListRanker(self.runner, self._items)

    def _list_length(self, k: int) -> int:
        check_whole("k", k, 1)
        return min(int(k), max(self.operator.shape[1], 1))

    def _or_empty(self, excluded: Csr | None, profiles: Csr) -> Csr:
        if excluded is None:
            return Csr.empty(len(profiles), self.operator.shape[1], self.operator.device)
        return excluded

    def _plan_to_run(self, job: Job, spans: Sequence[range]) -> Plan:
        """Made at once, so that a job that cannot fit is refused before anything is written."""
        explain, cluster = logger.isEnabledFor(logging.INFO), self.settings.cluster
        with thread_limit(self.settings.threads):
            budget = cluster.budget(self.operator.device, self.settings) if cluster else self.budget
        plan = self._plan(job, spans, budget, explain)
        if cluster:
            plan = replace(plan, block_size=cluster.block_size(plan))
        logger.info("%s", plan)
        return plan

    def _blocks(
        self, job: Job, plan: Plan | None = None, spans: Sequence[range] | None = None
    ) -> Iterator[tuple[int, tuple[Tensor, ...]]]:
        spans, cluster = [range(len(job))] if spans is None else spans, self.settings.cluster
        plan = plan or self._plan_to_run(job, spans)
        bounds = [
            (first, min(first + plan.block_size, span.stop))
            for span in spans
            for first in span[:: plan.block_size]
        ]
        blocks = job.spans(bounds)
        if cluster:
            results = cluster.map(self.operator, self.popularity, self.settings, plan, blocks)
        else:
            results = self._run_here(plan, blocks)
        firsts = (first for first, _ in bounds)
        return zip(firsts, limited(results, self.settings.threads), strict=True)

    def _run_here(self, plan: Plan, blocks: Iterator[Job]) -> Iterator[tuple[Tensor, ...]]:
        try:
            yield from (self.run_block(plan, block) for block in blocks)
        finally:
            self._item_side = self._reduced_size = None
            self.runner.release()

    def run_block(self, plan: Plan, block: Job) -> tuple[Tensor, ...]:
        """Run one block, in smaller pieces than planned if the GPU runs out of memory."""
        pieces, done = [], 0
        while done < len(block):
            size = min(self._reduced_size or plan.block_size, len(block) - done)
            try:
                with torch.no_grad(), torch.autocast(self.operator.device.type, enabled=False):
                    pieces.append(self._run(plan, next(block.spans([(done, done + size)]))))
                done += size
            except torch.OutOfMemoryError:
                self.runner.release()
                if plan.side == "item" and self._item_side is None:  # the matrix did not fit
                    plan = replace(plan, side="user")
                elif size == 1:
                    raise InputError(
                        "The GPU has too little free memory for even one user. "
                        "Free some, or use device=cpu."
                    ) from None
                self._reduced_size = size = max(size // 2, 1)
                logger.warning("The GPU ran out of memory; trying %d users a block.", size)
        return pieces[0] if len(pieces) == 1 else tuple(map(torch.cat, zip(*pieces, strict=True)))

    def _run(self, plan: Plan, block: Job) -> tuple[Tensor, ...]:
        if block.targets is not None and isinstance(self.runner, CpuRunner):
            return (
                self.runner.ranks(block.profiles, block.targets, block.excluded, plan.schedule),
            )
        if block.k is None:
            scores = self.runner.scores(block.profiles, plan.schedule)
            if block.targets is None:
                return (scores,)
            return (average_ranks(scores, block.targets, block.excluded, plan.threads),)
        if not all(self.operator.shape):  # an empty layer, so every list is empty
            scores = self.operator.anchor.new_zeros(len(block), block.k, dtype=torch.float32)
            return scores.int() - 1, scores
        ranker: Ranker = self.runner
        if self.program and self.program.inputs == 1:  # a constant profile, as for `popular`
            ranker = self._shared_list
        elif plan.side == "item":
            if self._item_side is None:
                self._item_side = self.runner.from_item_side(plan.matrix_block_size, plan.schedule)
            ranker = self._item_side
        return ranker.top_k(block.profiles, block.excluded, block.allowed, block.k, plan.schedule)
