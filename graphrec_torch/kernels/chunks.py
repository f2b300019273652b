"""Long rows cut into chunks, because a float32 sum over a hub's edges drifts past 1e-5."""

from typing import NamedTuple

import torch
from torch import Tensor

# No float32 sum runs over more edges than this.
CHUNK = 256


class ChunkedCsr(NamedTuple):
    """A CSR pattern with all that the kernels need, so that a product never waits for a device.

    A hub is a row of more than one chunk. Without hubs, the chunks are the rows, and the four
    arrays after `chunk_indptr` are empty.
    """

    indptr: Tensor
    indices: Tensor
    longest_first: Tensor  # the rows, so that those which a GPU sums together end together
    chunk_indptr: Tensor
    first_chunks: Tensor  # row r has the chunks from first_chunks[r] to first_chunks[r + 1]
    later_chunks: Tensor  # the chunks that are not the first of their row
    hubs: Tensor
    hub_of_later_chunk: Tensor  # an index into `hubs`

    @classmethod
    def of(cls, indptr: Tensor, indices: Tensor) -> "ChunkedCsr":
        lengths = indptr.diff()
        longest_first = (CHUNK - lengths).clamp_(min=0).short().argsort(stable=True).int()
        hubs = (lengths > CHUNK).nonzero()[:, 0]
        if not len(hubs):
            return cls(indptr, indices, longest_first, indptr, *[indptr.new_empty(0)] * 4)
        counts = (lengths - 1).div_(CHUNK, rounding_mode="trunc").long() + 1
        first_chunks = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
        rows = torch.repeat_interleave(counts)
        within = torch.arange(len(rows), device=rows.device) - first_chunks[rows]
        chunk_indptr = torch.cat([indptr[rows] + CHUNK * within, indptr[-1:]])
        later = within.nonzero()[:, 0]
        chunks = chunk_indptr, first_chunks, later, hubs, torch.searchsorted(hubs, rows[later])
        return cls(indptr, indices, longest_first, *(part.int() for part in chunks))

    def row_sums(self, chunk_sums: Tensor) -> Tensor:
        """Each row's sum, from those of its chunks."""
        if not len(self.hubs):
            return chunk_sums
        later = chunk_sums.index_select(0, self.later_chunks).double()
        rest = later.new_zeros(len(self.hubs), later.shape[1])
        rest.index_add_(0, self.hub_of_later_chunk, later)
        sums = chunk_sums.index_select(0, self.first_chunks[:-1])
        return sums.index_add_(0, self.hubs, rest.to(sums.dtype))
