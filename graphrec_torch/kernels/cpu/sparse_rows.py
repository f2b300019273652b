"""Ranking through one sparse matrix, such as that of each item's nearest neighbours.

Users share few of its rows, so each is taken alone, with sums that stay in the cache.
"""

import numpy as np

from graphrec_torch.kernels.cpu.code import Array, Rows
from graphrec_torch.kernels.cpu.compiling import kernel, subkernel
from graphrec_torch.kernels.cpu.heap import admit, drain
from graphrec_torch.kernels.cpu.lanes import at, prefetch

AHEAD = 2  # rows


@subkernel
def _add_rows(matrix: Rows, row_scale: Array, profiles: Rows, user: int, sums: Array) -> None:
    (starts, targets, weights), (indptr, rows, values) = matrix, profiles
    for entry in range(indptr[user], indptr[user + 1]):
        coming = at(rows, min(entry + AHEAD, len(rows) - 1))
        for edge in range(
            at(starts, coming), min(at(starts, coming + 1), at(starts, coming) + 128), 16
        ):
            prefetch(targets, edge)
            prefetch(weights, edge)
        row = at(rows, entry)
        amount = np.float64(at(row_scale, row)) * (at(values, entry) if len(values) else 1)
        for edge in range(at(starts, row), at(starts, row + 1)):
            sums[np.uint32(at(targets, edge))] += (
                amount * at(weights, edge) if len(weights) else amount
            )


@kernel
def rank_users(
    matrix: Rows,
    row_scale: Array,
    profiles: Rows,
    scale: Array,
    excluded: Rows,
    item_positions: Array,
    item_order: Array,
    sums: Array,
    heap: Array,
    items: Array,
    scores: Array,
) -> None:
    """Fill `items` and `scores` for every profile. The float64 `sums` are left as zeros."""
    (starts, targets, _), (indptr, rows, _) = matrix, profiles
    for user in range(len(items)):
        _add_rows(matrix, row_scale, profiles, user, sums)
        for entry in range(excluded[0][user], excluded[0][user + 1]):
            sums[excluded[1][entry]] = 0
        least = np.float32(0)
        for entry in range(indptr[user], indptr[user + 1]):  # the same edges again, and no marks
            row = at(rows, entry)
            for edge in range(at(starts, row), at(starts, row + 1)):
                item = np.uint32(at(targets, edge))
                score, sums[item] = np.float32(sums[item]) * scale[item], 0
                if score >= least and score > 0:
                    least = admit(heap, score, np.int64(item_positions[item]))
        drain(heap, item_order, items[user], scores[user])


@kernel
def score_users(
    matrix: Rows, row_scale: Array, profiles: Rows, scale: Array, sums: Array, out: Array
) -> None:
    for user in range(len(out)):
        _add_rows(matrix, row_scale, profiles, user, sums)
        for item in range(len(sums)):
            out[user, item], sums[item] = np.float32(sums[item]) * scale[item], 0
