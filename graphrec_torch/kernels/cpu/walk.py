"""A whole walk and its ranking in one call, so that threads never wait for the GIL."""

from typing import NamedTuple

import numpy as np

from graphrec_torch.kernels.cpu import hops
from graphrec_torch.kernels.cpu.compiling import kernel, subkernel
from graphrec_torch.kernels.cpu.heap import admit, drain
from graphrec_torch.kernels.cpu.hop_arrays import HopArrays
from graphrec_torch.kernels.cpu.lanes import (
    LANES,
    MARKS,
    above,
    at,
    cut,
    lane_of,
    load,
    lowest_bit,
    multiply,
    prefetch,
    splat,
    store,
)

Array = np.ndarray
Csr = tuple[Array, Array, Array]

COPY, HOP, DENSE = range(3)
PUSH_COST = 2  # a pushed edge reads and writes a vector, where a pulled edge only reads one

# A step is `panels[target] += (scale * panels[source]) @ matrix`. Its arrays are (first, stop)
# ranges of the code's integers or floats.
STEP = np.dtype(
    [(name, np.int64) for name in ("kind", "source", "target", "last_use", "height", "width")]
    + [(name, np.int64, 2) for name in ("scale", "dense", *HopArrays._fields)]
)


class Code(NamedTuple):
    """A walk as flat arrays. It starts in panel 0 and ends in panel `result`."""

    steps: Array
    integers: Array
    floats: Array
    input_positions: Array
    item_positions: Array
    item_order: Array
    result: int


class Workspace(NamedTuple):
    """One thread's panels. Every kernel leaves them as clean as it found them."""

    panels: Array
    marks: Array
    packed: Array
    frontier: Array
    thresholds: Array

    @classmethod
    def allocate(cls, panels: int, nodes: int) -> "Workspace":
        vectors = aligned_zeros((panels + 1) * nodes * LANES).reshape(panels + 1, -1)
        marks = np.zeros((panels, nodes + MARKS), np.uint8)
        return cls(vectors[1:], marks, vectors[0], np.empty(nodes, np.int32), aligned_zeros(LANES))

    @staticmethod
    def size(panels: int, nodes: int) -> int:
        return nodes * ((panels + 1) * LANES * 4 + panels + 4)


def aligned_zeros(count: int) -> Array:
    """Floats that start on a cache line, so that no node's lanes straddle two."""
    memory = np.zeros(count + LANES, np.float32)
    first = -memory.ctypes.data // 4 % LANES
    return memory[first : first + count]


@subkernel
def _run_step(step: np.void, code: Code, space: Workspace) -> None:
    integers, floats = code.integers, code.floats
    kind, height, width, clear = step["kind"], step["height"], step["width"], step["last_use"] > 0
    source, target = space.panels[step["source"]], space.panels[step["target"]]
    marks, scale = space.marks[step["target"]], cut(floats, step["scale"])
    count = hops.find_frontier(
        space.marks[step["source"]], np.int64(0), height, space.frontier, clear
    )
    frontier = space.frontier[:count]

    starts, targets = cut(integers, step["push_starts"]), cut(integers, step["push_targets"])
    edges = 0
    if kind == HOP:
        for node in frontier:
            edges += at(starts, node + 1) - at(starts, node)
    pulling = edges * PUSH_COST > len(targets) + height + width
    if pulling:  # pulling finds a node's lanes by its number, so every node is packed
        frontier = space.frontier[:height]
        for node in range(height):
            frontier[node] = node
    hops.pack(source, frontier, scale, clear, space.packed)

    if kind == COPY:
        hops.add_packed(space.packed, frontier, target, marks)
    elif kind == DENSE:
        matrix = cut(floats, step["dense"])
        hops.multiply_dense(space.packed, frontier, matrix, height, width, target)
        hops.mark_all(marks[:width])
    else:
        chunk_hubs, pull_starts = (
            cut(integers, step["chunk_hubs"]),
            cut(integers, step["pull_starts"]),
        )
        first_chunk = len(pull_starts) - 1 - len(chunk_hubs)
        marking = not pulling and edges < 2 * width  # past that, most targets are reached anyway
        if pulling:
            sources, weights = (
                cut(integers, step["pull_sources"]),
                cut(floats, step["pull_weights"]),
            )
            hops.pull(space.packed, pull_starts, sources, weights, target)
        else:
            weights = cut(floats, step["push_weights"])
            hops.push(space.packed, frontier, starts, targets, weights, target, marks, marking)
        if not marking:
            hops.mark_all(marks[:width])
            hops.mark_all(marks[first_chunk : first_chunk + len(chunk_hubs)])
        hops.join_chunks(target, marks, first_chunk, chunk_hubs, space.frontier)


@subkernel
def _walk(code: Code, space: Workspace, profiles: Csr, users: Array) -> int:
    """Walk one panel of users. The items reached are left in the frontier; return their count."""
    starts, columns, values = profiles
    for lane in range(len(users)):
        for entry in range(starts[users[lane]], starts[users[lane] + 1]):
            node = code.input_positions[columns[entry]]
            space.panels[0, node * LANES + lane] += values[entry] if len(values) else 1
            space.marks[0, node] = 1
    for step in range(len(code.steps)):
        _run_step(code.steps[step], code, space)
    marks, items = space.marks[code.result], len(code.item_order)
    return hops.find_frontier(marks, np.int64(0), items, space.frontier, np.bool_(True))


@kernel
def rank_users(
    code: Code,
    space: Workspace,
    profiles: Csr,
    users: Array,
    scale: Array,
    excluded: Csr,
    heaps: Array,
    items: Array,
    scores: Array,
) -> None:
    """Fill the users' rows of `items` and `scores` with their best positive scores."""
    panel, thresholds = space.panels[code.result], space.thresholds
    starts, columns, _ = excluded
    for first in range(0, len(users), LANES):
        together = users[first : first + LANES]
        reached = space.frontier[: _walk(code, space, profiles, together)]
        for lane in range(len(together)):
            for entry in range(starts[together[lane]], starts[together[lane] + 1]):
                panel[code.item_positions[columns[entry]] * LANES + lane] = 0
        store(thresholds, 0, splat(0.0))
        last = len(reached) - 1
        for entry in range(len(reached)):
            prefetch(panel, np.int64(at(reached, min(entry + 2 * hops.AHEAD, last))) * LANES)
            item = np.int64(at(reached, entry))
            found = multiply(load(panel, item), splat(at(scale, item)))
            store(panel, item, splat(0.0))
            better = above(found, load(thresholds, 0))  # items come in tie order, so > is enough
            while better:
                lane = lowest_bit(better)
                thresholds[lane] = admit(heaps[lane], lane_of(found, lane), item)
                better &= better - 1
        for lane in range(len(together)):
            drain(heaps[lane], code.item_order, items[together[lane]], scores[together[lane]])


@kernel
def score_users(
    code: Code,
    space: Workspace,
    profiles: Csr,
    users: Array,
    scale: Array,
    user_stride: int,
    offsets: Array,
    out: Array,
) -> None:
    """Write each reached item's score to `out[user * user_stride + offsets[item]]`."""
    panel = space.panels[code.result]
    for first in range(0, len(users), LANES):
        together = users[first : first + LANES]
        reached = space.frontier[: _walk(code, space, profiles, together)]
        for start in range(0, len(reached), 256):  # a stretch that stays in the first-level cache
            stretch = reached[start : start + 256]
            for lane in range(len(together)):
                row = together[lane] * user_stride
                for item in stretch:
                    score = at(panel, np.int64(item) * LANES + lane) * at(scale, item)
                    out[np.uint64(row + at(offsets, item))] = score
            for item in stretch:
                store(panel, item, splat(0.0))
