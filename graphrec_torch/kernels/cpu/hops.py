"""One step of a walk for one panel of users, on the CPU.

A panel is an array of `[node, lane]` floats, with one byte a node that marks it as reached.
Unmarked nodes hold zeros, so no step reads or clears what the walk has not touched.
"""

from typing import Any

import numpy as np

from graphrec_torch.kernels.cpu.code import Array
from graphrec_torch.kernels.cpu.compiling import subkernel
from graphrec_torch.kernels.cpu.lanes import (
    LANES,
    MARKS,
    add,
    at,
    divide,
    load,
    lowest_bit,
    marked,
    maximum,
    minimum,
    multiply,
    multiply_add,
    prefetch,
    splat,
    store,
    subtract,
)

SPARE = (
    4  # vectors at the end of a panel whose values are never used, and indices after the last edge
)
LEAD = 32  # how many edges ahead targets are marked
DISTANCE = 48  # how many edges ahead a push asks for vectors
AHEAD = 8  # how many frontier nodes ahead memory is requested
STRETCH = 256  # nodes of a panel that stay in the first-level cache
DENSE_COLUMNS = 8  # sums in flight in a dense product: enough to keep two FMA units busy


@subkernel
def find_frontier(marks: Array, first: int, stop: int, frontier: Array, clear: bool) -> int:
    """List the marked nodes in ascending order, and count them."""
    count = 0
    for base in range(first, stop, MARKS):
        bits = marked(marks, base)
        if bits and clear:
            for offset in range(MARKS):
                marks[np.uint64(base + offset)] = 0
        while bits:
            frontier[np.uint64(count)] = base + lowest_bit(bits)
            count += 1
            bits &= bits - 1
    return count


@subkernel
def edges_from(frontier: Array, starts: Array) -> int:
    edges = 0
    for node in frontier:
        edges += at(starts, node + 1) - at(starts, node)
    return edges


@subkernel
def mark_all(marks: Array) -> None:
    for node in range(len(marks)):
        marks[node] = 1


@subkernel
def pack(panel: Array, frontier: Array, scale: Array, clear: bool, packed: Array) -> None:
    """Copy the frontier's lanes, scaled, to consecutive vectors of `packed`."""
    last = len(frontier) - 1
    for entry in range(len(frontier)):
        prefetch(panel, np.int64(at(frontier, min(entry + 2 * AHEAD, last))) * LANES)
        node = at(frontier, entry)
        store(packed, entry, multiply(load(panel, node), splat(at(scale, node))))
        if clear:
            store(panel, node, splat(0.0))


@subkernel
def add_packed(packed: Array, frontier: Array, panel: Array, marks: Array) -> None:
    for entry in range(len(frontier)):
        node = at(frontier, entry)
        store(panel, node, add(load(panel, node), load(packed, entry)))
        marks[np.uint32(node)] = 1


@subkernel
def two_sum(total: Any, error: Any, value: Any) -> tuple[Any, Any]:
    """Add a value, and add what rounding loses to the error (Knuth's two-sum)."""
    rounded = add(total, value)
    taken = subtract(rounded, total)
    lost = add(subtract(total, subtract(rounded, taken)), subtract(value, taken))
    return rounded, add(error, lost)


@subkernel
def to_shares(panel: Array, frontier: Array, totals: Any, degrees: Array) -> None:
    """As `kernels.shares`, in place."""
    total = error = splat(0.0)
    for entry in range(len(frontier)):
        prefetch(panel, np.int64(at(frontier, min(entry + 2 * AHEAD, len(frontier) - 1))) * LANES)
        node = at(frontier, entry)
        degree = minimum(totals, splat(at(degrees, node)))
        share = divide(maximum(load(panel, node), splat(0.0)), degree)
        store(panel, node, share)
        total, error = two_sum(total, error, share)
    factor = divide(splat(1.0), add(total, error))
    for node in frontier:
        store(panel, node, multiply(load(panel, node), factor))


@subkernel
def _deposit(panel: Array, node: int, value: Any) -> None:
    store(panel, node, add(load(panel, node), value))


@subkernel
def push(
    packed: Array,
    frontier: Array,
    starts: Array,
    targets: Array,
    weights: Array,
    panel: Array,
    marks: Array,
    marking: bool,
) -> None:
    """Add each frontier node's lanes to its targets."""
    last, spare = len(frontier) - 1, len(panel) // LANES - SPARE
    marked_to, lead = 0, np.int64(0)
    for entry in range(len(frontier)):
        prefetch(starts, at(frontier, min(entry + 4 * AHEAD, last)))
        coming = at(starts, at(frontier, min(entry + 2 * AHEAD, last)))
        prefetch(targets, coming)
        prefetch(targets, coming + 16)
        node, value = at(frontier, entry), load(packed, entry)
        edge, stop = np.int64(at(starts, node)), np.int64(at(starts, node + 1))
        # Marking runs ahead of adding, and asks for the vectors: in a sparse hop they are cold.
        while marking and marked_to <= last and lead < LEAD + stop - edge:
            ahead = at(frontier, marked_to)
            for each in range(at(starts, ahead), at(starts, ahead + 1)):
                marks[np.uint32(at(targets, each))] = 1
                prefetch(panel, np.int64(at(targets, each)) * LANES)
                lead += 1
            marked_to += 1
        lead -= stop - edge
        # A panel outgrows the core's cache, so ask for vectors a little ahead, into the next row.
        # Past the last edge, that reads the SPARE indices which `assemble` leaves there.
        gap = np.int64(at(starts, at(frontier, min(entry + 1, last)))) - stop
        distance: Any = min(stop - edge, DISTANCE)
        if len(weights):
            for each in range(edge, stop):
                soon: Any = min(each + distance + gap * (each + distance >= stop), len(targets))
                prefetch(panel, np.int64(at(targets, soon)) * LANES)
                target, weight = at(targets, each), splat(at(weights, each))
                store(panel, target, multiply_add(value, weight, load(panel, target)))
            continue
        while edge < stop:  # fours, with the surplus sent to spare vectors: fewer branches to miss
            soon = min(edge + distance + gap * (edge + distance >= stop), len(targets))
            for offset in range(4):
                prefetch(panel, np.int64(at(targets, soon + offset)) * LANES)
                target = at(targets, edge + offset)
                _deposit(panel, target if edge + offset < stop else spare + offset, value)
            edge += 4


@subkernel
def _sum_row(
    vectors: Array, sources: Array, weights: Array, first: int, stop: int, total: Any
) -> Any:
    """Add the vectors that `sources[first:stop]` name to `total`, in order.

    `bounded_hop` adds in this same order, and joins chunks as `join_chunks` does.
    """
    if len(weights):
        for edge in range(first, stop):
            total = multiply_add(load(vectors, at(sources, edge)), splat(at(weights, edge)), total)
    else:
        for edge in range(first, stop):
            total = add(total, load(vectors, at(sources, edge)))
    return total


@subkernel
def pull(vectors: Array, starts: Array, sources: Array, weights: Array, panel: Array) -> None:
    """Add to every target the lanes of its sources."""
    count, target = len(starts) - 1, 0
    while target < count:
        done, together = np.int64(0), 4 if target + 4 <= count and not len(weights) else 1
        if together == 4:  # neighbours have like lengths, and four sums hide an addition's delay
            a, b = np.int64(at(starts, target)), np.int64(at(starts, target + 1))
            c, d = np.int64(at(starts, target + 2)), np.int64(at(starts, target + 3))
            done = min(min(b - a, c - b), min(d - c, at(starts, target + 4) - d))
            w, x = load(panel, target), load(panel, target + 1)
            y, z = load(panel, target + 2), load(panel, target + 3)
            for edge in range(done):
                w = add(w, load(vectors, at(sources, a + edge)))
                x = add(x, load(vectors, at(sources, b + edge)))
                y = add(y, load(vectors, at(sources, c + edge)))
                z = add(z, load(vectors, at(sources, d + edge)))
            store(panel, target, w)
            store(panel, target + 1, x)
            store(panel, target + 2, y)
            store(panel, target + 3, z)
        for row in range(target, target + together):
            first, stop = np.int64(at(starts, row)) + done, np.int64(at(starts, row + 1))
            if first < stop:
                store(
                    panel, row, _sum_row(vectors, sources, weights, first, stop, load(panel, row))
                )
        target += together


@subkernel
def join_chunks(panel: Array, marks: Array, first: int, chunk_hubs: Array, frontier: Array) -> None:
    """Sum each hub's later chunks into it, carrying the rounding errors along."""
    count = find_frontier(marks, first, first + len(chunk_hubs), frontier, np.bool_(True))
    entry = 0
    while entry < count:
        hub = at(chunk_hubs, at(frontier, entry) - first)
        total, error = load(panel, hub), splat(0.0)
        while entry < count and at(chunk_hubs, at(frontier, entry) - first) == hub:
            value = load(panel, at(frontier, entry))
            store(panel, at(frontier, entry), splat(0.0))
            total, error = two_sum(total, error, value)
            entry += 1
        store(panel, hub, add(total, error))
        marks[hub] = 1


@subkernel
def multiply_strip(
    packed: Array, frontier: Array, matrix: Array, height: int, first: int, panel: Array
) -> None:
    """Add the product with the columns from `first` of a `[strip, row, DENSE_COLUMNS]` matrix."""
    a = b = c = d = e = f = g = h = splat(0.0)
    for entry in range(len(frontier)):
        value = load(packed, entry)
        row = first * height + np.int64(at(frontier, entry)) * DENSE_COLUMNS
        prefetch(matrix, row + 1024)
        a = multiply_add(value, splat(at(matrix, row)), a)
        b = multiply_add(value, splat(at(matrix, row + 1)), b)
        c = multiply_add(value, splat(at(matrix, row + 2)), c)
        d = multiply_add(value, splat(at(matrix, row + 3)), d)
        e = multiply_add(value, splat(at(matrix, row + 4)), e)
        f = multiply_add(value, splat(at(matrix, row + 5)), f)
        g = multiply_add(value, splat(at(matrix, row + 6)), g)
        h = multiply_add(value, splat(at(matrix, row + 7)), h)
    for offset, total in enumerate((a, b, c, d, e, f, g, h)):
        _deposit(panel, first + offset, total)
