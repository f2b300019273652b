"""Ranking from the item side: profiles times an operator that was built as a dense matrix."""

from typing import Any

import numpy as np

from graphrec_torch.kernels.chunks import CHUNK
from graphrec_torch.kernels.cpu.code import Array
from graphrec_torch.kernels.cpu.compiling import kernel, subkernel
from graphrec_torch.kernels.cpu.heap import admit, drain
from graphrec_torch.kernels.cpu.lanes import (
    LANES,
    above,
    add,
    at,
    lane_of,
    load,
    lowest_bit,
    multiply,
    multiply_add,
    splat,
)


@subkernel
def _sum_rows(vectors: Array, columns: Array, values: Array, first: int, stop: int) -> Any:
    """A stretch of one profile times a strip, in four sums that hide an addition's delay."""
    a = b = c = d = splat(0.0)
    if len(values):
        while first + 4 <= stop:
            a = multiply_add(load(vectors, at(columns, first)), splat(at(values, first)), a)
            b = multiply_add(load(vectors, at(columns, first + 1)), splat(at(values, first + 1)), b)
            c = multiply_add(load(vectors, at(columns, first + 2)), splat(at(values, first + 2)), c)
            d = multiply_add(load(vectors, at(columns, first + 3)), splat(at(values, first + 3)), d)
            first += 4
    else:
        while first + 4 <= stop:
            a = add(a, load(vectors, at(columns, first)))
            b = add(b, load(vectors, at(columns, first + 1)))
            c = add(c, load(vectors, at(columns, first + 2)))
            d = add(d, load(vectors, at(columns, first + 3)))
            first += 4
    for entry in range(first, stop):
        weight = splat(at(values, entry) if len(values) else np.float32(1))
        a = multiply_add(load(vectors, at(columns, entry)), weight, a)
    return add(add(a, b), add(c, d))


@kernel
def rank_from_matrix(
    strips: Array,
    profiles: tuple[Array, Array, Array],
    factors: Array,
    excluded: tuple[Array, Array, Array],
    item_positions: Array,
    item_order: Array,
    banned: Array,
    thresholds: Array,
    heaps: Array,
    items: Array,
    scores: Array,
) -> None:
    """Rank every profile. `strips[s, row]` holds one row's scores for sixteen items.

    All profiles read one strip before the next is loaded, so the strip stays in the cache.
    `banned` (a bit for each item and user), and `thresholds` come as zeros.
    """
    starts, columns, values = profiles
    excluded_starts, excluded_columns, _ = excluded
    for user in range(len(items)):
        for entry in range(excluded_starts[user], excluded_starts[user + 1]):
            item = item_positions[excluded_columns[entry]]
            banned[item // LANES, user] |= 1 << item % LANES
    for strip in range(len(strips)):
        vectors, factor = strips[strip], load(factors, strip)
        for user in range(len(items)):
            found, stop = splat(0.0), np.int64(starts[user + 1])
            for first in range(np.int64(starts[user]), stop, 4 * CHUNK):
                end = min(first + 4 * CHUNK, stop)
                found = add(found, _sum_rows(vectors, columns, values, first, end))
            found = multiply(found, factor)
            better = above(found, splat(thresholds[user]))
            better &= ~np.int64(banned[strip, user])
            while better:
                lane = lowest_bit(better)
                score = lane_of(found, lane)
                if score > thresholds[user]:
                    thresholds[user] = admit(heaps[user], score, strip * LANES + lane)
                better &= better - 1
    for user in range(len(items)):
        drain(heaps[user], item_order, items[user], scores[user])
