"""Ranking through one sparse matrix, such as that of each item's nearest neighbours.

Users share few of its rows, so each is taken alone, with sums that stay in the cache.
"""

from typing import NamedTuple

import numpy as np

from graphrec_torch.kernels.cpu.code import Array, Rows
from graphrec_torch.kernels.cpu.compiling import kernel, subkernel
from graphrec_torch.kernels.cpu.heap import admit, drain
from graphrec_torch.kernels.cpu.lanes import at, bits_of, float_of, prefetch

AHEAD = 2  # rows
FINEST = 1 << 17  # in a score's bits: a floor within 2% of the k-th best score is close enough


class Scratch(NamedTuple):
    """One thread's arrays. The float64 `sums` are zeros between users."""

    sums: np.ndarray
    found_items: np.ndarray
    found_bits: np.ndarray  # of the positive scores, which order as their bits do

    @classmethod
    def allocate(cls, items: int) -> "Scratch":
        return cls(np.zeros(items), np.empty(items + 1, np.int32), np.empty(items + 1, np.int32))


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


@subkernel
def _floor(bits: Array, k: int) -> np.int32:
    """A value that at least k of the `bits` reach, and seldom many more. Counting is vectorised."""
    low, high, reaching = np.int32(0x7FFFFFFF), np.int32(0), np.int32(len(bits))
    for entry in range(len(bits)):
        low, high = min(low, bits[entry]), max(high, bits[entry])
    while reaching > k + k // 4 and high - low > FINEST:
        middle, count = np.int32(low + (high - low) // 2), np.int32(0)
        for entry in range(len(bits)):
            count = np.int32(count + (bits[entry] >= middle))
        if count >= k:
            low, reaching = middle, count
        else:
            high = middle
    return low


@kernel
def rank_users(
    matrix: Rows,
    row_scale: Array,
    profiles: Rows,
    scale: Array,
    excluded: Rows,
    item_positions: Array,
    item_order: Array,
    scratch: Scratch,
    heap: Array,
    items: Array,
    scores: Array,
) -> None:
    """Fill `items` and `scores` for every profile."""
    sums, found_items, found_bits = scratch
    (starts, targets, _), (indptr, rows, _) = matrix, profiles
    for user in range(len(items)):
        _add_rows(matrix, row_scale, profiles, user, sums)
        for entry in range(excluded[0][user], excluded[0][user + 1]):
            sums[excluded[1][entry]] = 0
        count = 0
        for entry in range(indptr[user], indptr[user + 1]):  # the same edges again, and no marks
            row = at(rows, entry)
            for edge in range(at(starts, row), at(starts, row + 1)):
                item = np.uint32(at(targets, edge))
                score, sums[item] = np.float32(sums[item]) * scale[item], 0
                found_items[np.uint64(count)], found_bits[np.uint64(count)] = item, bits_of(score)
                count += score > 0
        least = np.int64(_floor(found_bits[:count], items.shape[1]))
        for entry in range(count):
            if found_bits[entry] >= least:
                position = np.int64(at(item_positions, found_items[entry]))
                least = max(least, bits_of(admit(heap, float_of(found_bits[entry]), position)))
        drain(heap, item_order, items[user], scores[user])


@kernel
def score_users(
    matrix: Rows, row_scale: Array, profiles: Rows, scale: Array, sums: Array, out: Array
) -> None:
    for user in range(len(out)):
        _add_rows(matrix, row_scale, profiles, user, sums)
        for item in range(len(sums)):
            out[user, item], sums[item] = np.float32(sums[item]) * scale[item], 0
