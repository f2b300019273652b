"""The tuned CPU path: Numba kernels on a pool of threads."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.engine.numbering import Order, distinct_matrices, edge_count, identity
from graphrec_torch.engine.program import INPUT, Program
from graphrec_torch.engine.runner import WATCHER, Footprint, Schedule
from graphrec_torch.engine.tuned import TunedRunner
from graphrec_torch.kernels.chunks import CHUNK
from graphrec_torch.kernels.cpu import walk as cpu_walk
from graphrec_torch.kernels.cpu.hops import DENSE_COLUMNS, SPARE
from graphrec_torch.kernels.cpu.lanes import LANES
from graphrec_torch.kernels.cpu.layout import Layout, lay_out, padded
from graphrec_torch.kernels.cpu.matrix import rank_from_matrix
from graphrec_torch.kernels.cpu.walk import Code, Workspace, aligned_zeros
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Sparse
from graphrec_torch.threads import in_threads

BLOCK_SIZE = 1 << 18  # the more users to choose from, the more alike a panel's are


class CpuRunner(TunedRunner):
    name, lanes, push_cost, small_job = "Numba", LANES, cpu_walk.PUSH_COST, 4096

    def __init__(self, program: Program, items: Order, threads: int):
        super().__init__(program, items, threads)
        self.space = (
            program.most_alive(),
            padded(max(program.widths())) + padded(self.edges // CHUNK) + SPARE,
        )
        self.idle: list[Workspace] = []

    def footprint(self) -> Footprint:
        steps = self.program.steps
        dense = sum(s.height * s.width for s in steps if isinstance(s.matrix, Tensor))
        code = 16 * self.edges + 4 * dense + sum(12 * (s.height + s.width) for s in steps)
        return Footprint(2 * code, Workspace.size(*self.space), 0, BLOCK_SIZE)

    @cached_property
    def code(self) -> Code:
        return _assemble(self.program, self.orders, self.threads)

    @cached_property
    def scale(self) -> np.ndarray:
        return self.program.scale[self.items.nodes].numpy()

    def top_k(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None, k: int, schedule: Schedule
    ) -> tuple[Tensor, Tensor]:
        scale = self.scale if allowed is None else self.scale * allowed[self.items.nodes].numpy()
        lists, code, rows, banned = (
            _lists(profiles, k),
            self.code,
            profiles.arrays(),
            excluded.arrays(),
        )

        def rank(space: Workspace, users: np.ndarray) -> None:
            heaps = np.zeros((LANES, k), np.int64)
            cpu_walk.rank_users(code, space, rows, users, scale, banned, heaps, *lists)

        self._spread(rank, profiles, schedule.threads, WATCHER.get())
        return torch.from_numpy(lists[0]), torch.from_numpy(lists[1])

    def scores(self, profiles: Csr, schedule: Schedule) -> Tensor:
        out = np.zeros((len(profiles), len(self.scale)), np.float32)
        self._score_into(
            out.ravel(), out.shape[1], self.items.nodes.numpy(), profiles, schedule.threads
        )
        return torch.from_numpy(out)

    def from_item_side(self, block_size: int, schedule: Schedule) -> "StripRanker":
        inputs, places = self.program.inputs, np.arange(len(self.scale))
        strips = aligned_zeros(-(-len(places) // LANES) * inputs * LANES)
        offsets = places // LANES * inputs * LANES + places % LANES
        each = Csr.one_hot(torch.arange(inputs, device="cpu"), inputs)
        self._score_into(strips, LANES, offsets, each, schedule.threads)
        return StripRanker(strips.reshape(-1, inputs * LANES), self.items)

    def release(self) -> None:
        del self.idle[1:]

    def _score_into(
        self, out: np.ndarray, stride: int, offsets: np.ndarray, profiles: Csr, threads: int
    ) -> None:
        code, rows, scale, offsets = (
            self.code,
            profiles.arrays(),
            self.scale,
            offsets.astype(np.int64),
        )

        def score(space: Workspace, users: np.ndarray) -> None:
            cpu_walk.score_users(code, space, rows, users, scale, stride, offsets, out)

        self._spread(score, profiles, threads)

    def _spread(
        self,
        run: Callable[[Workspace, np.ndarray], None],
        profiles: Csr,
        threads: int,
        watcher: Callable[[int], object] | None = None,
    ) -> None:
        """Run the users in many small tasks, so that threads end together and Ctrl-C is heard."""

        done: list[int] = []

        def in_workspace(users: np.ndarray) -> None:
            try:
                space = self.idle.pop()
            except IndexError:
                space = Workspace.allocate(*self.space)
            run(space, users)
            self.idle.append(space)
            if watcher:
                done.append(len(users))
                watcher(sum(done))

        users = np.arange(len(profiles))
        if len(users) > LANES:
            users = self.seating.order(profiles).numpy()
        if len(users) * self.edges < 1 << 24:  # done before a thread would have started
            threads = 1
        size = LANES * min(max(len(users) // (LANES * threads * 16), 1), 32)
        size = size if threads > 1 else 32 * LANES
        tasks = [users[first : first + size] for first in range(0, len(users), size)]
        in_threads(in_workspace, tasks, threads)


class StripRanker:
    """The item side: profiles times the operator's dense matrix, held in strips of 16 items."""

    def __init__(self, strips: np.ndarray, items: Order):
        self.strips, self.items = strips, items

    def top_k(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None, k: int, schedule: Schedule
    ) -> tuple[Tensor, Tensor]:
        factors = np.zeros(len(self.strips) * LANES, np.float32)
        nodes = self.items.nodes.numpy()
        factors[: len(nodes)] = 1 if allowed is None else allowed.numpy()[nodes]
        items, scores = _lists(profiles, k)
        # Enough users a task to pay for loading each strip, and an even share for each thread.
        threads = schedule.threads if len(profiles.indices) * len(self.strips) > 1 << 20 else 1
        rounds = -(-len(profiles) // (4096 * threads))
        size = -(-len(profiles) // (rounds * threads))

        def rank(first: int) -> None:
            stop = min(first + size, len(profiles))
            count = stop - first
            rank_from_matrix(
                self.strips, profiles.span(first, stop).arrays(), factors,
                excluded.span(first, stop).arrays(), self.items.places.numpy(), nodes,
                np.zeros((len(self.strips), count), np.uint16), np.zeros(count, np.float32),
                np.zeros((count, k), np.int64), items[first:stop], scores[first:stop],
            )  # fmt: skip

        in_threads(rank, range(0, len(profiles), size), threads)
        return torch.from_numpy(items), torch.from_numpy(scores)


def _lists(profiles: Csr, k: int) -> tuple[np.ndarray, np.ndarray]:
    return np.empty((len(profiles), k), np.int32), np.empty((len(profiles), k), np.float32)


class _Pools:
    """Collects the code's arrays into one of integers and one of floats."""

    def __init__(self) -> None:
        self.parts: dict[str, list[np.ndarray]] = {
            "i": [np.empty(0, np.int32)],
            "f": [np.empty(0, np.float32)],
        }
        self.sizes = {"i": 0, "f": 0}

    def add(self, array: np.ndarray) -> tuple[int, int]:
        kind = array.dtype.kind
        self.parts[kind].append(array.ravel())
        self.sizes[kind] += array.size
        return self.sizes[kind] - array.size, self.sizes[kind]


def _assemble(program: Program, orders: dict[int, Order], threads: int) -> Code:
    pools = _Pools()
    bounds = {
        key: {name: pools.add(array) for name, array in layout._asdict().items()}
        for key, layout in _layouts(program, orders, threads).items()
    }
    steps = np.zeros(len(program.steps), cpu_walk.STEP)
    panels = {INPUT: 0}
    for record, step in zip(steps, program.steps, strict=True):
        sources, targets = orders[step.height], orders[step.width]
        # A step packs its source before it writes, so it can write to the panel that it empties.
        record["source"] = panels.pop(step.source) if step.last_use else panels[step.source]
        free = min(set(range(len(panels) + 1)) - set(panels.values()))
        record["target"] = panels.setdefault(step.target, free)
        record["last_use"], record["height"] = step.last_use, step.height
        record["width"], record["scale"] = step.width, pools.add(step.scale[sources.nodes].numpy())
        if isinstance(step.matrix, Sparse):
            record["kind"] = cpu_walk.HOP
            for name, span in bounds[identity(step.matrix)].items():
                record[name] = span
        elif step.matrix is not None:
            matrix = step.matrix.detach().float()[sources.nodes][:, targets.nodes]
            strips = F.pad(matrix, (0, -step.width % DENSE_COLUMNS)).unflatten(
                1, (-1, DENSE_COLUMNS)
            )
            record["kind"], record["dense"] = (
                cpu_walk.DENSE,
                pools.add(strips.swapaxes(0, 1).numpy()),
            )
    items = orders[len(program.scale)]
    pools.add(np.zeros(SPARE, np.int32))
    integers, floats = np.concatenate(pools.parts["i"]), np.concatenate(pools.parts["f"])
    numbering = orders[program.inputs].places.numpy(), items.places.numpy(), items.nodes.numpy()
    return Code(steps, integers, floats, *numbering, panels[program.result])


def _layouts(
    program: Program, orders: dict[int, Order], threads: int
) -> dict[tuple[int, bool], Layout]:
    def one(matrix: Sparse) -> Layout:
        sources, targets = (orders[size] for size in matrix.shape)
        numbering = sources.nodes, targets.places, matrix.counts(incoming=True)[targets.nodes]
        return lay_out(matrix.rows().arrays(), *(part.numpy() for part in numbering))

    matrices = distinct_matrices(program)
    threads = threads if edge_count(program) > 100_000 else 1
    return dict(zip(matrices, in_threads(one, list(matrices.values()), threads), strict=True))
