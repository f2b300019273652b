"""Ranking from the item side: profiles times an operator that was built as a dense matrix."""

import numpy as np

from graphrec_torch.kernels.compiling import kernel
from graphrec_torch.kernels.cpu_heap import admit, drain
from graphrec_torch.kernels.cpu_hops import sum_row
from graphrec_torch.kernels.lanes import LANES, above, add, lane_of, lowest_bit, multiply, splat
from graphrec_torch.kernels.lanes import load as load_lanes
from graphrec_torch.kernels.layout import SLOT_EDGES

Array = np.ndarray


@kernel
def rank_from_matrix(
    strips: Array,
    profiles: tuple[Array, Array, Array],
    allowed: Array,
    excluded: tuple[Array, Array, Array],
    item_places: Array,
    item_order: Array,
    banned: Array,
    thresholds: Array,
    heaps: Array,
    items: Array,
    scores: Array,
) -> None:
    """Rank every profile. `strips[s, row]` holds one row's scores for sixteen items.

    All profiles read one strip before the next is loaded, so the strip stays in the cache.
    `banned` (a bit for each item and user), `thresholds` and `heaps` come as zeros.
    """
    starts, columns, values = profiles
    excluded_starts, excluded_columns, _ = excluded
    for user in range(len(items)):
        for entry in range(excluded_starts[user], excluded_starts[user + 1]):
            item = item_places[excluded_columns[entry]]
            banned[item // LANES, user] |= 1 << item % LANES
    for strip in range(len(strips)):
        lines, keep = strips[strip], load_lanes(allowed, strip)
        for user in range(len(items)):
            found, stop = splat(0.0), np.int64(starts[user + 1])
            for first in range(np.int64(starts[user]), stop, SLOT_EDGES):
                end = min(first + SLOT_EDGES, stop)
                found = add(found, sum_row(lines, columns, values, first, end, splat(0.0)))
            better = above(multiply(found, keep), splat(thresholds[user]))
            better &= ~np.int64(banned[strip, user])
            while better:
                lane = lowest_bit(better)
                score = lane_of(found, lane)
                if score > thresholds[user]:
                    thresholds[user] = admit(heaps[user], score, strip * LANES + lane)
                better &= better - 1
    for user in range(len(items)):
        drain(heaps[user], item_order, items[user], scores[user])
