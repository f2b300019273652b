"""Exact lists without most of a dense last step, such as the projection of a low-pass filter.

By Cauchy and Schwarz, an item gains at most the norm of its column times that of the lane's vector.
Items come from the most popular down, and a strip of them is multiplied only if that could matter.
"""

from graphrec_torch.kernels.cpu import hops
from graphrec_torch.kernels.cpu.code import Array, Code, Rows, Workspace
from graphrec_torch.kernels.cpu.compiling import kernel
from graphrec_torch.kernels.cpu.heap import admit_lanes, drain
from graphrec_torch.kernels.cpu.lanes import (
    LANES,
    above,
    absolute,
    add,
    at,
    cut,
    divide,
    load,
    maximum,
    multiply,
    multiply_add,
    splat,
    square_root,
    store,
)
from graphrec_torch.kernels.cpu.walk import exclude, pack_last_source, reached_items, walk

ROUNDING = 2.0**-22  # for each term of a sum, with room to spare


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
    norms: Array,
) -> None:
    """As `walk.rank_users`. `norms` are those of the last matrix's columns."""
    step, result = code.steps[len(code.steps) - 1], space.panels[code.result]
    matrix, height, width = cut(code.floats, step["dense"]), step["height"], step["width"]
    slack = splat((height + 8) * ROUNDING)
    for first in range(0, len(users), LANES):
        together = users[first : first + LANES]
        walk(code, space, profiles, together, len(code.steps) - 1)
        frontier = space.frontier[: pack_last_source(code, space)]
        exclude(code, space, excluded, together)
        largest, squares = splat(0.0), splat(0.0)  # in units of the largest, no square underflows
        for entry in range(len(frontier)):
            largest = maximum(largest, absolute(load(space.packed, entry)))
        for entry in range(len(frontier)):
            value = divide(load(space.packed, entry), largest)
            squares = multiply_add(value, value, squares)
        norm = multiply(square_root(squares), largest)

        store(space.thresholds, 0, splat(0.0))
        for strip in range(0, width, hops.DENSE_COLUMNS):
            stop, matters = min(strip + hops.DENSE_COLUMNS, width), 0
            for item in range(strip, stop):
                known = multiply(load(result, item), splat(at(scale, item)))
                gain = multiply(norm, splat(at(norms, item) * abs(at(scale, item))))
                most = multiply_add(add(absolute(known), gain), slack, add(known, gain))
                matters |= above(most, load(space.thresholds, 0))
            if matters:
                hops.multiply_strip(space.packed, frontier, matrix, height, strip, result)
                for item in range(strip, stop):
                    found = multiply(load(result, item), splat(at(scale, item)))
                    admit_lanes(heaps, space.thresholds, found, item)
            for item in range(strip, strip + hops.DENSE_COLUMNS):
                store(result, item, splat(0.0))
        reached_items(code, space)
        for lane in range(len(together)):
            drain(heaps[lane], code.item_order, items[together[lane]], scores[together[lane]])
