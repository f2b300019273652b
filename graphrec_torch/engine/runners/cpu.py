"""The CPU runner: Numba kernels on a pool of threads."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.engine.jobs import Job
from graphrec_torch.engine.numbering import Numbering
from graphrec_torch.engine.program import Program
from graphrec_torch.engine.runners.cpu_bound import TRIAL_USERS, LastStep
from graphrec_torch.engine.runners.cpu_code import assemble, hop_layouts
from graphrec_torch.engine.runners.panels import LastLayout, PanelRunner
from graphrec_torch.engine.runners.protocol import WATCHER, Footprint, Schedule, empty_lists
from graphrec_torch.kernels.chunks import CHUNK
from graphrec_torch.kernels.cpu import bounded_hop, bounded_product
from graphrec_torch.kernels.cpu import walk as cpu_walk
from graphrec_torch.kernels.cpu.bounded_hop import Scratch
from graphrec_torch.kernels.cpu.code import Code, Rows, Workspace, aligned_zeros
from graphrec_torch.kernels.cpu.heap import new_heaps
from graphrec_torch.kernels.cpu.hop_arrays import padded
from graphrec_torch.kernels.cpu.hops import SPARE
from graphrec_torch.kernels.cpu.lanes import LANES
from graphrec_torch.kernels.cpu.matrix import rank_from_matrix
from graphrec_torch.kernels.cpu.target_ranks import count_ranks
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.threads import in_threads

BLOCK_SIZE = 1 << 21  # the more users to choose from, the more alike a panel's are


class CpuRunner(PanelRunner):
    name, lanes, push_cost, small_job = "Numba", LANES, cpu_walk.PUSH_COST, 4096

    def __init__(
        self, program: Program, items: Numbering, threads: int, last: LastLayout | None = None
    ):
        super().__init__(program, items, threads, last)
        # So many panels, each of the widest layer and the partial sums of the hubs' chunks.
        self.workspace_shape = (
            program.most_alive(),
            padded(max(program.widths())) + padded(self.edges // CHUNK) + SPARE,
        )
        self.last_step = LastStep(program.last_matrix(), items)
        self.idle: list[Workspace] = []  # kept for the next task, on whichever thread

    def footprint(self) -> Footprint:
        steps = self.program.steps
        dense = sum(s.height * s.width for s in steps if isinstance(s.matrix, Tensor))
        # `assemble` holds its arrays twice: in parts, and then joined.
        code = 16 * self.edges + 4 * dense + sum(12 * (s.height + s.width) for s in steps)
        return Footprint(
            BLOCK_SIZE, fixed=2 * code, per_thread=Workspace.size(*self.workspace_shape)
        )

    @cached_property
    def code(self) -> Code:
        hops = self.laid_out("hops", lambda: hop_layouts(self.program, self.orders, self.threads))
        return assemble(self.program, self.orders, hops)

    @cached_property
    def scale(self) -> np.ndarray:
        return self.program.scale[self.items.nodes].numpy()

    def top_k(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None, k: int, schedule: Schedule
    ) -> tuple[Tensor, Tensor]:
        lists = empty_lists(profiles, k)
        code, (rows, scale, barred) = self.code, self._ranking_job(profiles, excluded, allowed)
        bound = None if schedule.bound is None else self.last_step.bound(scale, schedule.bound)
        norms, scratches = self.last_step.norms, dict[int, Scratch]()

        def rank(space: Workspace, users: np.ndarray) -> None:
            arguments = code, space, rows, users, scale, barred, new_heaps(LANES, k), *lists
            if bound is not None:
                if (own := scratches.get(id(space))) is None:
                    own = scratches[id(space)] = Scratch.allocate(len(space.frontier), k)
                bounded_hop.rank_users(*arguments, bound, own)
            elif norms is not None:
                bounded_product.rank_users(*arguments, norms)
            else:
                cpu_walk.rank_users(*arguments)

        self._run_in_tasks(rank, profiles, schedule.threads, WATCHER.get())
        return torch.from_numpy(lists[0]), torch.from_numpy(lists[1])

    def bound_for(self, job: Job) -> float | None:
        """The best bound on the last hop for a few of the job's users, if any pays."""
        if not (job.k and self.last_step.can_bound_hop()):
            return None
        some = torch.arange(TRIAL_USERS, device="cpu") * (len(job) - 1) // (TRIAL_USERS - 1)
        trial = self._ranking_job(job.profiles.take(some), job.excluded.take(some), job.allowed)
        ratio = self.last_step.best_ratio(self.code, space := self._workspace(), *trial, job.k)
        self.idle.append(space)
        return ratio

    def _ranking_job(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None
    ) -> tuple[Rows, np.ndarray, Rows]:
        scale = self.scale if allowed is None else self.scale * allowed[self.items.nodes].numpy()
        return profiles.arrays(), scale, excluded.arrays()

    def _workspace(self) -> Workspace:
        try:
            return self.idle.pop()
        except IndexError:
            return Workspace.allocate(*self.workspace_shape)

    def scores(self, profiles: Csr, schedule: Schedule) -> Tensor:
        out = np.zeros((len(profiles), len(self.scale)), np.float32)
        self._score_into(
            out.ravel(), out.shape[1], self.items.nodes.numpy(), profiles, schedule.threads
        )
        return torch.from_numpy(out)

    def ranks(self, profiles: Csr, targets: Csr, excluded: Csr, schedule: Schedule) -> Tensor:
        """As `average_ranks` of the scores, which are never written out."""
        code, (rows, scale, barred) = self.code, self._ranking_job(profiles, excluded, None)
        wanted, lengths = targets.arrays(), targets.lengths().numpy()
        ranks = np.empty(len(targets.indices))

        def count(space: Workspace, users: np.ndarray) -> None:
            shape = lengths[users].max(), LANES
            scratch = np.zeros(shape, np.float32), np.zeros(shape)
            count_ranks(code, space, rows, users, scale, barred, wanted, *scratch, ranks)

        self._run_in_tasks(count, profiles, schedule.threads)
        return torch.from_numpy(ranks)

    def map_columns(self, x: Tensor, threads: int) -> Tensor:
        """The program on each column of a dense float32 `[input, column]` matrix."""
        code, scale, columns = self.code, self.scale, x.contiguous().numpy()
        out = np.empty((len(scale), x.shape[1]), np.float32)

        def task(first: int) -> None:
            cpu_walk.map_columns(code, space := self._workspace(), columns, first, scale, out)
            self.idle.append(space)

        in_threads(task, range(0, x.shape[1], LANES), threads)
        return torch.from_numpy(out)

    def from_item_side(self, block_size: int, schedule: Schedule) -> "StripRanker":
        inputs, positions = self.program.inputs, np.arange(len(self.scale))
        strips = aligned_zeros(-(-len(positions) // LANES) * inputs * LANES)
        offsets = positions // LANES * inputs * LANES + positions % LANES
        each = Csr.one_hot(torch.arange(inputs, device="cpu"), inputs)
        self._score_into(strips, LANES, offsets, each, schedule.threads)
        return StripRanker(strips.reshape(-1, inputs * LANES), self.items)

    def release(self) -> None:
        del self.idle[1:]

    def _score_into(
        self, out: np.ndarray, stride: int, offsets: np.ndarray, profiles: Csr, threads: int
    ) -> None:
        """Write each score to `out[user * stride + offsets[position]]`, by the item's tie order."""
        code, rows, scale = self.code, profiles.arrays(), self.scale
        offsets = offsets.astype(np.int64)

        def score(space: Workspace, users: np.ndarray) -> None:
            cpu_walk.score_users(code, space, rows, users, scale, stride, offsets, out)

        self._run_in_tasks(score, profiles, threads)

    def _run_in_tasks(
        self,
        run: Callable[[Workspace, np.ndarray], None],
        profiles: Csr,
        threads: int,
        watcher: Callable[[int], object] | None = None,
    ) -> None:
        """Run the users in many small tasks, so that threads end together and Ctrl-C is heard."""

        done: list[int] = []

        def in_workspace(users: np.ndarray) -> None:
            space = self._workspace()
            run(space, users)
            self.idle.append(space)
            if watcher:
                done.append(len(users))
                watcher(sum(done))

        users = np.arange(len(profiles))
        if len(users) > LANES:
            users = self.user_order.of(profiles).numpy()
        if len(users) * self.edges < 1 << 24:  # done before a thread would have started
            threads = 1
        # A task is up to 32 whole panels, and each thread gets about 16 tasks or more.
        size = LANES * min(max(len(users) // (LANES * threads * 16), 1), 32)
        size = size if threads > 1 else 32 * LANES
        tasks = [users[first : first + size] for first in range(0, len(users), size)]
        in_threads(in_workspace, tasks, threads)


class StripRanker:
    """The item side: profiles times the operator's dense matrix, held in strips of items.

    `strips` is `[strip, input, LANES]` with its last two axes flattened, so a strip is contiguous.
    """

    def __init__(self, strips: np.ndarray, items: Numbering):
        self.strips, self.items = strips, items

    def top_k(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None, k: int, schedule: Schedule
    ) -> tuple[Tensor, Tensor]:
        factors = np.zeros(len(self.strips) * LANES, np.float32)
        nodes = self.items.nodes.numpy()
        factors[: len(nodes)] = 1 if allowed is None else allowed.numpy()[nodes]
        items, scores = empty_lists(profiles, k)
        # Enough users a task to pay for loading each strip, and an even share for each thread.
        threads = schedule.threads if len(profiles.indices) * len(self.strips) > 1 << 20 else 1
        rounds = -(-len(profiles) // (4096 * threads))
        size = -(-len(profiles) // (rounds * threads))

        def rank(first: int) -> None:
            stop = min(first + size, len(profiles))
            count = stop - first
            rank_from_matrix(
                self.strips, profiles.span(first, stop).arrays(), factors,
                excluded.span(first, stop).arrays(), self.items.positions.numpy(), nodes,
                np.zeros((len(self.strips), count), np.uint16), np.zeros(count, np.float32),
                new_heaps(count, k), items[first:stop], scores[first:stop],
            )  # fmt: skip

        in_threads(rank, range(0, len(profiles), size), threads)
        return torch.from_numpy(items), torch.from_numpy(scores)
