"""A walk as the flat arrays that the kernels take, and the memory that they work in."""

from typing import NamedTuple

import numpy as np

from graphrec_torch.kernels.cpu.hop_arrays import HopArrays
from graphrec_torch.kernels.cpu.lanes import LANES, MARKS

Array = np.ndarray
Rows = tuple[Array, Array, Array]  # as `Csr.arrays` gives them

COPY, HOP, DENSE, SHARES = range(4)

# A step is `panels[target] += (scale * panels[source]) @ matrix`. Its arrays are (first, stop)
# ranges of the code's integers or floats. `dense` is a dense matrix, or the degrees of SHARES.
STEP = np.dtype(
    [(name, np.int64) for name in ("kind", "source", "target", "last_use", "height", "width")]
    + [(name, np.int64, 2) for name in ("scale", "dense", *HopArrays._fields)]
)


class Code(NamedTuple):
    """A walk starts in panel 0 and ends in panel `result`."""

    steps: Array
    integers: Array
    floats: Array
    input_positions: Array
    item_positions: Array
    item_order: Array
    result: int


class Workspace(NamedTuple):
    """One thread's panels. Every kernel leaves them as clean as it found them."""

    panels: Array
    marks: Array
    packed: Array
    frontier: Array
    thresholds: Array

    @classmethod
    def allocate(cls, panels: int, nodes: int) -> "Workspace":
        vectors = aligned_zeros((panels + 1) * nodes * LANES).reshape(panels + 1, -1)
        marks = np.zeros((panels, nodes + MARKS), np.uint8)
        return cls(vectors[1:], marks, vectors[0], np.empty(nodes, np.int32), aligned_zeros(LANES))

    @staticmethod
    def size(panels: int, nodes: int) -> int:
        """With the two arrays of indices that a bounded hop adds."""
        return nodes * ((panels + 1) * LANES * 4 + panels + 3 * 4)


def aligned_zeros(count: int) -> Array:
    """Floats that start on a cache line, so that no node's lanes straddle two."""
    memory = np.zeros(count + LANES, np.float32)
    first = -memory.ctypes.data // 4 % LANES
    return memory[first : first + count]
