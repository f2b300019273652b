"""Each user's best items so far, as keys that sort by score, then by tie rule.

A key is a positive score's bits above the complement of the item's position in the tie order. The
least comes first, and empty entries are zeros, which any key displaces. A short list is kept in
order, by vector instructions and without a branch to miss. A long one is a binary heap.
"""

import numpy as np

from graphrec_torch.kernels.cpu.compiling import subkernel
from graphrec_torch.kernels.cpu.lanes import (
    KEYS,
    above,
    at,
    bits_of,
    float_of,
    insert_key,
    lane_of,
    load,
    lowest_bit,
)

_LOW = 0xFFFFFFFF
_PADDING = 0x7FF << 52  # above every key; as a double, it is infinity
_LONGEST_IN_ORDER = 512


def new_heaps(count: int, k: int) -> np.ndarray:
    """Lists in order end in padding that no key displaces."""
    length = (k + 2 * KEYS - 1) // KEYS * KEYS if k <= _LONGEST_IN_ORDER else k
    heaps = np.zeros((count, length), np.int64)
    heaps[:, k:] = _PADDING
    return heaps


@subkernel
def _is_in_order(heap: np.ndarray) -> bool:
    return at(heap, len(heap) - 1) == _PADDING


@subkernel
def _replace_least(heap: np.ndarray, size: int, key: int) -> None:
    parent, child = 0, 1
    while child < size:
        child += at(heap, min(child + 1, size - 1)) < at(heap, child)
        if at(heap, child) >= key:
            break
        heap[np.uint64(parent)] = at(heap, child)
        parent, child = child, 2 * child + 1
    heap[np.uint64(parent)] = key


@subkernel
def admit(heap: np.ndarray, score: float, item: int) -> float:
    """Keep an item of positive score if it beats the least, and return the new least score."""
    key = bits_of(score) << 32 | _LOW - item
    if _is_in_order(heap):
        for first in range(0, len(heap) - KEYS, KEYS):
            insert_key(heap, first, key)
    elif key > at(heap, 0):
        _replace_least(heap, len(heap), key)
    return float_of(at(heap, 0) >> 32)


@subkernel
def admit_lanes(heaps: np.ndarray, least: np.ndarray, found: object, item: int) -> None:
    """Offer one item to every lane's heap. Items must come in tie order, so that > is enough."""
    better = above(found, load(least, 0))
    while better:
        lane = lowest_bit(better)
        least[np.uint64(lane)] = admit(heaps[lane], lane_of(found, lane), item)
        better &= better - 1


@subkernel
def position_of(key: int) -> int:
    return _LOW - (key & _LOW)


@subkernel
def drain(heap: np.ndarray, item_order: np.ndarray, items: np.ndarray, scores: np.ndarray) -> None:
    """Empty the heap into a list, best first. Unused entries get item -1 and score 0."""
    in_order = _is_in_order(heap)
    for taken in range(len(items)):
        last = len(items) - 1 - taken
        least = heap[taken if in_order else 0]
        items[last] = item_order[position_of(least)] if least else -1
        scores[last] = float_of(least >> 32)
        if not in_order:
            _replace_least(heap, last, heap[last])
        heap[taken if in_order else last] = 0
