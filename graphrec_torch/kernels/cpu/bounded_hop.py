"""Exact lists without most of a sparse last hop, after MaxScore (Turtle and Flood 1995).

Only the heavy sources, whose value is above a lane's `light`, are pushed, and by their absolute
values, which gives an upper estimate. The light ones can add at most `light` times an item's
`cap`. An item is pulled only if that could reach its lane's k-th best score. A pull adds in the
order of a whole hop, so the lists have the same bits as without the bound. An estimate of NaN
marks an item as excluded, or as settled: its exact scores have been offered to the lists.
"""

from typing import Any, NamedTuple

import numpy as np

from graphrec_torch.kernels.chunks import CHUNK
from graphrec_torch.kernels.cpu import hops
from graphrec_torch.kernels.cpu.code import Array, Code, Rows, Workspace, aligned_zeros
from graphrec_torch.kernels.cpu.compiling import kernel, subkernel
from graphrec_torch.kernels.cpu.heap import admit, admit_lanes, drain, new_heaps, position_of
from graphrec_torch.kernels.cpu.lanes import (
    LANES,
    above,
    absolute,
    add,
    at,
    cut,
    lane_of,
    load,
    lowest_bit,
    maximum,
    minimum,
    multiply,
    multiply_add,
    prefetch,
    splat,
    store,
)
from graphrec_torch.kernels.cpu.walk import exclude, pack_last_source, reached_items, walk

SLACK = 1 + 1e-4  # above the rounding of two sums of a chunk each
FIRST_SHARE = 1 / 64  # of a lane's heaviest source: those above it give the first threshold
BATCH = 4096  # heavy sources that are pushed together


class Bound(NamedTuple):
    """`caps[item]` is the item's absolute scale times the sum of its edges' weights.

    A lane's `light` is at most its threshold over `ratio`. So an item that no heavy source reaches
    matters only if it is among the `hubs`, whose caps are about `ratio` or more.
    """

    caps: Array
    ratio: float
    hubs: Array

    @classmethod
    def of(cls, caps: Array, ratio: float) -> "Bound":
        return cls(caps, ratio, np.flatnonzero(caps * SLACK**2 >= ratio).astype(np.int32))


class Scratch(NamedTuple):
    """`slots[source]` is where a source's lanes are in `packed`, back from its last vector."""

    slots: Array
    touched: Array
    heavy: Array
    heavy_values: Array
    likely: Array
    likely_least: Array
    work: Array  # the edges walked, and those that whole hops would have walked
    is_trial: bool = False  # only then are the latter counted

    @classmethod
    def allocate(cls, nodes: int, k: int) -> "Scratch":
        indices = np.zeros(nodes, np.int32), np.empty(nodes, np.int32), np.empty(BATCH, np.int32)
        likely = new_heaps(LANES, k), aligned_zeros(LANES)
        return cls(*indices, aligned_zeros(BATCH * LANES), *likely, np.zeros(2, np.int64))


@subkernel
def _pull(code: Code, space: Workspace, own: Scratch, item: int) -> Any:
    """An item's exact sums."""
    step = code.steps[len(code.steps) - 1]
    starts, sources = (
        cut(code.integers, step["pull_starts"]),
        cut(code.integers, step["pull_sources"]),
    )
    weights, hubs = cut(code.floats, step["pull_weights"]), cut(code.integers, step["chunk_hubs"])
    base = load(space.panels[code.result], item)
    total = _sum_packed_row(space.packed, own, starts, sources, weights, item, base)
    if at(starts, item + 1) - at(starts, item) < CHUNK:
        return total
    chunk, stop = 0, len(hubs)
    while chunk < stop:
        middle = (chunk + stop) // 2
        chunk, stop = (middle + 1, stop) if at(hubs, middle) < item else (chunk, middle)
    error = splat(0.0)
    while chunk < len(hubs) and at(hubs, chunk) == item:
        row = len(starts) - 1 - len(hubs) + chunk
        value = _sum_packed_row(space.packed, own, starts, sources, weights, row, splat(0.0))
        total, error = hops.two_sum(total, error, value)
        chunk += 1
    return add(total, error)


@subkernel
def _sum_packed_row(
    packed: Array, own: Scratch, starts: Array, sources: Array, weights: Array, row: int, total: Any
) -> Any:
    zero = len(packed) // LANES - 1  # nothing is ever packed there
    own.work[0] += at(starts, row + 1) - at(starts, row)
    for edge in range(at(starts, row), at(starts, row + 1)):
        value = load(packed, zero - at(own.slots, at(sources, edge)))
        if len(weights):
            total = multiply_add(value, splat(at(weights, edge)), total)
        else:
            total = add(total, value)
    return total


@subkernel
def _settle(
    code: Code, space: Workspace, own: Scratch, scale: Array, heaps: Array, item: int
) -> None:
    """Offer an item's exact scores to every lane, in whatever order the items come."""
    found = multiply(_pull(code, space, own, item), splat(at(scale, item)))
    store(space.panels[_spare_panel(code)], item, splat(np.nan))  # so that it is done once
    better = above(found, splat(0.0)) & ~above(load(space.thresholds, 0), found)
    while better:
        lane = lowest_bit(better)
        space.thresholds[lane] = admit(heaps[lane], lane_of(found, lane), item)
        better &= better - 1


@subkernel
def _spare_panel(code: Code) -> int:
    """It holds the estimates. Once the last step's source is packed, only the result is in use."""
    return 0 if code.result else 1


@subkernel
def _push_heavy(
    code: Code, space: Workspace, own: Scratch, frontier: Array, low: Any, high: Any
) -> None:
    """Push the sources that are above `low` in some lane, and above `high` in none."""
    step, spare = code.steps[len(code.steps) - 1], _spare_panel(code)
    starts, targets = (
        cut(code.integers, step["push_starts"]),
        cut(code.integers, step["push_targets"]),
    )
    weights, hubs = cut(code.floats, step["push_weights"]), cut(code.integers, step["chunk_hubs"])
    panel, marks, count = space.panels[spare], space.marks[spare], 0
    for entry in range(len(frontier)):
        value = absolute(load(space.packed, entry))
        store(own.heavy_values, count, value)
        own.heavy[np.uint64(count)] = at(frontier, entry)
        count += (above(value, low) != 0) & (above(value, high) == 0)
        if count == BATCH or entry == len(frontier) - 1:
            heavy = own.heavy[:count]
            own.work[0] += hops.edges_from(heavy, starts)
            hops.push(
                own.heavy_values, heavy, starts, targets, weights, panel, marks, np.bool_(True)
            )
            count = 0
    first_chunk = len(cut(code.integers, step["pull_starts"])) - 1 - len(hubs)
    hops.join_chunks(panel, marks, first_chunk, hubs, own.touched)


@subkernel
def _estimated(code: Code, space: Workspace, own: Scratch, clear: bool) -> int:
    """List the items that have an estimate in `touched`, and count them."""
    marks, items = space.marks[_spare_panel(code)], len(code.item_order)
    return hops.find_frontier(marks, np.int64(0), items, own.touched, clear)


@subkernel
def _settle_likely(
    code: Code, space: Workspace, own: Scratch, scale: Array, heaps: Array, k: int
) -> None:
    """Settle each lane's k best estimates, which raises the thresholds."""
    estimates = space.panels[_spare_panel(code)]
    touched = own.touched[: _estimated(code, space, own, np.bool_(False))]
    store(own.likely_least, 0, load(space.thresholds, 0))
    for entry in range(len(touched)):
        ahead = at(touched, min(entry + 2 * hops.AHEAD, len(touched) - 1))
        prefetch(estimates, np.int64(ahead) * LANES)
        item = np.int64(at(touched, entry))
        found = multiply(load(estimates, item), splat(at(scale, item)))
        if above(found, maximum(load(own.likely_least, 0), load(space.thresholds, 0))):
            admit_lanes(own.likely, own.likely_least, found, item)
    for lane in range(LANES):
        for entry in range(k):
            key, own.likely[lane, entry] = own.likely[lane, entry], 0
            if key and above(load(estimates, position_of(key)), splat(0.0)):
                _settle(code, space, own, scale, heaps, position_of(key))


@subkernel
def _settle_the_rest(
    code: Code, space: Workspace, own: Scratch, scale: Array, heaps: Array, bound: Bound, light: Any
) -> None:
    """Settle every item that could still be listed, and clear the estimates."""
    estimates = space.panels[_spare_panel(code)]
    for hub in bound.hubs:
        space.marks[_spare_panel(code), hub] = 1
    touched = own.touched[: _estimated(code, space, own, np.bool_(True))]
    for entry in range(len(touched)):
        ahead = at(touched, min(entry + 2 * hops.AHEAD, len(touched) - 1))
        prefetch(estimates, np.int64(ahead) * LANES)
        prefetch(bound.caps, ahead)
        prefetch(scale, ahead)
        item = np.int64(at(touched, entry))
        pushed = multiply(load(estimates, item), splat(abs(at(scale, item))))
        most = multiply(multiply_add(light, splat(at(bound.caps, item)), pushed), splat(SLACK))
        if above(most, load(space.thresholds, 0)):
            _settle(code, space, own, scale, heaps, item)
        store(estimates, item, splat(0.0))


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
    bound: Bound,
    own: Scratch,
) -> None:
    """As `walk.rank_users`, for a walk whose last step is a hop without negative weights."""
    step, spare, k = code.steps[len(code.steps) - 1], _spare_panel(code), items.shape[1]
    result, zero = space.panels[code.result], len(space.packed) // LANES - 1
    for first in range(0, len(users), LANES):
        together = users[first : first + LANES]
        walk(code, space, profiles, together, len(code.steps) - 1)
        frontier = space.frontier[: pack_last_source(code, space)]
        if own.is_trial:
            own.work[1] += hops.edges_from(frontier, cut(code.integers, step["push_starts"]))
        heaviest = splat(0.0)  # found while the sources are indexed for pulls
        for entry in range(len(frontier)):
            own.slots[np.uint32(at(frontier, entry))] = zero - entry
            heaviest = maximum(heaviest, absolute(load(space.packed, entry)))
        exclude(code, space, excluded, together)
        # The estimates start from what earlier steps have added to the result.
        marks, width = space.marks[code.result], step["width"]
        for entry in range(
            hops.find_frontier(marks, np.int64(0), width, own.touched, np.bool_(False))
        ):
            item = at(own.touched, entry)
            store(space.panels[spare], item, absolute(load(result, item)))
            space.marks[spare, item] = 1

        # The heaviest sources find likely items, whose scores say which other sources are light.
        store(space.thresholds, 0, splat(0.0))
        first_cut = multiply(heaviest, splat(FIRST_SHARE))
        _push_heavy(code, space, own, frontier, first_cut, splat(np.inf))
        _settle_likely(code, space, own, scale, heaps, k)
        light = minimum(first_cut, multiply(load(space.thresholds, 0), splat(1 / bound.ratio)))
        _push_heavy(code, space, own, frontier, light, first_cut)
        # A lane that still lacks k items has no threshold, and would settle all that it reached.
        if above(heaviest, splat(0.0)) & ~above(load(space.thresholds, 0), splat(0.0)):
            _settle_likely(code, space, own, scale, heaps, k)
        _settle_the_rest(code, space, own, scale, heaps, bound, light)

        for source in frontier:
            own.slots[np.uint32(source)] = 0
        for item in space.frontier[: reached_items(code, space)]:
            store(result, item, splat(0.0))
        for lane in range(len(together)):
            drain(heaps[lane], code.item_order, items[together[lane]], scores[together[lane]])
