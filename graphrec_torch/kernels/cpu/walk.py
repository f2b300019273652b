"""A whole walk and its ranking in one call, so that threads never wait for the GIL."""

import numpy as np

from graphrec_torch.kernels.cpu import hops
from graphrec_torch.kernels.cpu.code import COPY, DENSE, HOP, SHARES, Array, Code, Rows, Workspace
from graphrec_torch.kernels.cpu.compiling import kernel, subkernel
from graphrec_torch.kernels.cpu.heap import admit_lanes, drain
from graphrec_torch.kernels.cpu.lanes import (
    LANES,
    above,
    at,
    cut,
    load,
    multiply,
    prefetch,
    splat,
    store,
)

PUSH_COST = 2  # a pushed edge reads and writes a vector, where a pulled edge only reads one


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
    edges = hops.edges_from(frontier, starts) if kind == HOP else 0
    pulling = edges * PUSH_COST > len(targets) + height + width
    if pulling:  # pulling finds a node's lanes by its number, so every node is packed
        frontier = space.frontier[:height]
        for node in range(height):
            frontier[node] = node
    hops.pack(source, frontier, scale, clear, space.packed)

    if kind == COPY:
        hops.add_packed(space.packed, frontier, target, marks)
    elif kind == SHARES:
        totals = load(space.packed, 0) if count else splat(0.0)
        count = hops.find_frontier(marks, np.int64(0), width, space.frontier, np.bool_(False))
        hops.to_shares(target, space.frontier[:count], totals, cut(floats, step["dense"]))
    elif kind == DENSE:
        matrix = cut(floats, step["dense"])
        for first in range(0, width, hops.DENSE_COLUMNS):
            hops.multiply_strip(space.packed, frontier, matrix, height, first, target)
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
def walk(code: Code, space: Workspace, profiles: Rows, users: Array, steps: int) -> None:
    """Take one panel of users through the first so many steps."""
    starts, columns, values = profiles
    for lane in range(len(users)):
        for entry in range(starts[users[lane]], starts[users[lane] + 1]):
            node = code.input_positions[columns[entry]]
            space.panels[0, node * LANES + lane] += values[entry] if len(values) else 1
            space.marks[0, node] = 1
    for step in range(steps):
        _run_step(code.steps[step], code, space)


@subkernel
def pack_last_source(code: Code, space: Workspace) -> int:
    """Move what the last step reads to `packed`, scaled. Count its nodes in the frontier."""
    step = code.steps[len(code.steps) - 1]
    marks, always = space.marks[step["source"]], np.bool_(True)
    count = hops.find_frontier(marks, np.int64(0), step["height"], space.frontier, always)
    frontier, scale = space.frontier[:count], cut(code.floats, step["scale"])
    hops.pack(space.panels[step["source"]], frontier, scale, always, space.packed)
    return count


@subkernel
def exclude(code: Code, space: Workspace, excluded: Rows, users: Array) -> None:
    """Make the excluded scores NaN, which stays NaN in any sum and beats nothing."""
    starts, columns, _ = excluded
    for lane in range(len(users)):
        for entry in range(starts[users[lane]], starts[users[lane] + 1]):
            item = code.item_positions[columns[entry]]
            space.panels[code.result, np.int64(item) * LANES + lane] = np.nan
            space.marks[code.result, item] = 1


@subkernel
def reached_items(code: Code, space: Workspace) -> int:
    """List the result's nodes in the frontier, clear their marks, and count them."""
    marks, items = space.marks[code.result], len(code.item_order)
    return hops.find_frontier(marks, np.int64(0), items, space.frontier, np.bool_(True))


@kernel
def rank_users(
    code: Code,
    space: Workspace,
    profiles: Rows,
    users: Array,
    scale: Array,
    excluded: Rows,
    heaps: Array,
    items: Array,
    scores: Array,
) -> None:
    """Fill the users' rows of `items` and `scores` with their best positive scores."""
    panel, thresholds = space.panels[code.result], space.thresholds
    for first in range(0, len(users), LANES):
        together = users[first : first + LANES]
        walk(code, space, profiles, together, len(code.steps))
        exclude(code, space, excluded, together)
        reached = space.frontier[: reached_items(code, space)]
        store(thresholds, 0, splat(0.0))
        last = len(reached) - 1
        for entry in range(len(reached)):
            prefetch(panel, np.int64(at(reached, min(entry + 2 * hops.AHEAD, last))) * LANES)
            item = np.int64(at(reached, entry))
            found = multiply(load(panel, item), splat(at(scale, item)))
            store(panel, item, splat(0.0))
            if above(found, load(thresholds, 0)):
                admit_lanes(heaps, thresholds, found, item)
        for lane in range(len(together)):
            drain(heaps[lane], code.item_order, items[together[lane]], scores[together[lane]])


@kernel
def map_columns(
    code: Code, space: Workspace, x: Array, first: int, scale: Array, out: Array
) -> None:
    """Walk the LANES columns from `first` of the dense `[input, column]` x into those of `out`."""
    panel, count = space.panels[code.result], min(LANES, x.shape[1] - first)
    for node in range(len(x)):
        row = np.int64(code.input_positions[node]) * LANES
        for lane in range(count):
            space.panels[0, row + lane] = x[node, first + lane]
    hops.mark_all(space.marks[0, : len(x)])
    for step in range(len(code.steps)):
        _run_step(code.steps[step], code, space)
    reached_items(code, space)
    for item in range(len(out)):
        position = np.int64(code.item_positions[item])
        for lane in range(count):
            out[item, first + lane] = panel[position * LANES + lane] * scale[position]
        store(panel, position, splat(0.0))


@kernel
def score_users(
    code: Code,
    space: Workspace,
    profiles: Rows,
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
        walk(code, space, profiles, together, len(code.steps))
        reached = space.frontier[: reached_items(code, space)]
        for start in range(0, len(reached), hops.STRETCH):
            stretch = reached[start : start + hops.STRETCH]
            for lane in range(len(together)):
                row = together[lane] * user_stride
                for item in stretch:
                    score = at(panel, np.int64(item) * LANES + lane) * at(scale, item)
                    out[np.uint64(row + at(offsets, item))] = score
            for item in stretch:
                store(panel, item, splat(0.0))
