"""Kernels over events in time: each edge's last event, and what follows what."""

from typing import NamedTuple

import numpy as np

from graphrec_torch.kernels.cpu.code import Array
from graphrec_torch.kernels.cpu.compiling import kernel, subkernel


class Steps(NamedTuple):
    """Clicks by user and time. A step is one user's clicks at one time, which have no order."""

    indptr: Array  # into `items`, for each step
    items: Array
    users: Array  # for each step
    item_indptr: Array  # into `item_steps`, for each item
    item_steps: Array


@kernel
def last_times(
    indptr: Array, indices: Array, rows: Array, columns: Array, times: Array, last: Array
) -> None:
    """Raise each CSR entry's `last` to the latest time of the events at its row and column."""
    for event in range(len(rows)):
        row, column = rows[event], columns[event]
        if row < 0 or indptr[row] == indptr[row + 1]:
            continue
        entry, length = np.int64(indptr[row]), np.int64(indptr[row + 1] - indptr[row])
        while length > 1:  # a binary search without a branch to miss
            half = length >> 1
            entry += half * (indices[entry + half] <= column)
            length -= half
        if indices[entry] == column:
            last[entry] = max(last[entry], times[event])


@kernel
def count_later(indptr: Array, times: Array, heap: Array, later: Array) -> None:
    """For each CSR entry, how many of its row have a later time. `heap` holds the longest row."""
    for row in range(len(indptr) - 1):
        first, count = indptr[row], np.int64(indptr[row + 1] - indptr[row])
        own = times[first : first + count]
        if count <= 256:  # comparing all pairs vectorises, and beats sorting
            for entry in range(count):
                time, total = own[entry], 0
                for other in range(count):
                    total += own[other] > time
                later[first + entry] = total
            continue
        for entry in range(count):
            heap[entry] = entry
        for root in range(count // 2 - 1, -1, -1):
            _sift(heap, own, root, count)
        previous = heap[0]
        for taken in range(count):  # the latest first
            entry = heap[0]
            tied = taken > 0 and own[entry] == own[previous]
            later[first + entry], previous = later[first + previous] if tied else taken, entry
            heap[0] = heap[count - taken - 1]
            _sift(heap, own, np.int64(0), count - taken - 1)


@subkernel
def _sift(heap: Array, keys: Array, parent: int, size: int) -> None:
    moving = heap[parent]
    while 2 * parent + 1 < size:
        child = 2 * parent + 1
        if child + 1 < size and keys[heap[child + 1]] > keys[heap[child]]:
            child += 1
        if keys[heap[child]] <= keys[moving]:
            break
        heap[parent], parent = heap[child], child
    heap[parent] = moving


@kernel
def transitions_into(
    steps: Steps,
    first: int,
    by_gap: Array,
    by_user: Array,
    back: float,
    sums: Array,
    touched: Array,
    indptr: Array,
    sources: Array,
    weights: Array,
) -> None:
    """Columns of C + back Cᵀ, for the items from `first` on, with their entries in any order.

    With no room in `sources`, it only counts each column's entries into `indptr[1:]`. `sums` is
    scratch for each item, and is zero before and after.
    """
    for column in range(len(indptr) - 1):
        item, count = first + column, 0
        for step in steps.item_steps[steps.item_indptr[item] : steps.item_indptr[item + 1]]:
            user = steps.users[step]
            for direction in range(-1, 2 if back else 0, 2):
                factor = by_user[user] * (back if direction > 0 else 1.0)
                for gap in range(1, len(by_gap) + 1):
                    near = step + direction * gap
                    if near < 0 or near >= len(steps.users) or steps.users[near] != user:
                        break
                    for other in steps.items[steps.indptr[near] : steps.indptr[near + 1]]:
                        touched[count] = other
                        count += sums[other] == 0 and other != item
                        sums[other] += factor * by_gap[gap - 1]
        sums[item] = 0
        if not len(sources):
            indptr[column + 1] = count
        for entry in range(count):
            other = touched[entry]
            if len(sources):
                sources[indptr[column] + entry] = other
                weights[indptr[column] + entry] = sums[other]
            sums[other] = 0
