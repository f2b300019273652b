"""Each user's best items so far, as a min-heap of keys that sort by score, then by tie rule.

A key is a positive score's bits above the complement of the item's position in the tie order.
A heap starts as zeros, which any key displaces.
"""

import numpy as np

from graphrec_torch.kernels.cpu.compiling import subkernel
from graphrec_torch.kernels.cpu.lanes import at, bits_of, float_of

_LOW = 0xFFFFFFFF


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
    """Keep an item that beats the heap's least, and return the score to beat from now on."""
    _replace_least(heap, len(heap), bits_of(score) << 32 | _LOW - item)
    return float_of(heap[0] >> 32)


@subkernel
def drain(heap: np.ndarray, item_order: np.ndarray, items: np.ndarray, scores: np.ndarray) -> None:
    """Empty the heap into a list, best first. Unused entries get item -1 and score 0."""
    for last in range(len(heap) - 1, -1, -1):
        least = heap[0]
        items[last] = item_order[_LOW - (least & _LOW)] if least else -1
        scores[last] = float_of(least >> 32)
        _replace_least(heap, last, heap[last])
        heap[last] = 0
