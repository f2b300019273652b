"""Long rows cut into chunks, because a float32 sum over a hub's edges drifts past 1e-5."""

from typing import NamedTuple

import torch
from torch import Tensor

from graphrec_torch.kernels.sorting import largest_first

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
        hubs = (lengths > CHUNK).nonzero()[:, 0]
        if not len(hubs):
            return cls.without_hubs(indptr, indices)
        counts = (lengths[hubs] - 1).long() // CHUNK  # of later chunks
        hub_of_later = torch.repeat_interleave(counts)
        number = torch.arange(1, len(hub_of_later) + 1, device=hubs.device)
        rows, within = hubs[hub_of_later], number - (counts.cumsum(0) - counts)[hub_of_later]
        first_chunks = torch.ones_like(indptr).index_put_((hubs + 1,), counts.int() + 1)
        first_chunks = first_chunks.cumsum_(0).sub_(1)
        chunk_indptr = indptr.new_empty(len(indptr) + len(number))
        chunk_indptr[first_chunks] = indptr
        chunk_indptr[rows + number] = (indptr[rows] + CHUNK * within).int()
        chunks = chunk_indptr, first_chunks, rows + number, hubs, hub_of_later
        return cls(indptr, indices, largest_first(lengths), *(part.int() for part in chunks))

    @classmethod
    def without_hubs(cls, indptr: Tensor, indices: Tensor) -> "ChunkedCsr":
        nothing = indptr.new_empty(0)
        return cls(indptr, indices, largest_first(indptr.diff()), indptr, *[nothing] * 4)

    def is_consistent(self) -> bool:
        """Whether the arrays' lengths fit each other. Reading the entries would mean a wait."""
        rows, later = self.indptr.shape[0] - 1, self.later_chunks.shape[0]
        return (
            self.longest_first.shape[0] == rows
            and self.chunk_indptr.shape[0] == rows + later + 1
            and self.first_chunks.shape[0] == (rows + 1 if later else 0)
            and self.hub_of_later_chunk.shape[0] == later
            and min(later, 1) <= self.hubs.shape[0] <= later
        )

    def row_sums(self, chunk_sums: Tensor) -> Tensor:
        """Each row's sum, from those of its chunks."""
        if not len(self.hubs):
            return chunk_sums
        later = chunk_sums.index_select(0, self.later_chunks).double()
        rest = later.new_zeros(len(self.hubs), later.shape[1])
        rest.index_add_(0, self.hub_of_later_chunk, later)
        sums = chunk_sums.index_select(0, self.first_chunks[:-1])
        return sums.index_add_(0, self.hubs, rest.to(sums.dtype))
