"""Sparse rows as plain CSR index tensors, which copy and travel as sparse tensors do not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.errors import InputError
from graphrec_torch.graph.edges import edge_set
from graphrec_torch.kernels.cpu.compiling import kernel
from graphrec_torch.kernels.cpu.hop_arrays import transpose

_ONES = np.empty(0, np.float32)  # as a kernel's values


@dataclass(frozen=True)
class Csr:
    """Row r holds `indices[indptr[r]:indptr[r + 1]]`. Without `values`, every entry is 1."""

    indptr: Tensor
    indices: Tensor
    values: Tensor | None
    width: int

    @classmethod
    def from_coo(cls, matrix: Tensor, signed: bool = False) -> "Csr":
        """Take an edge set. Kernels trust the result, and a tensor can be written to, so check.

        A graph's weights are never negative; those of a `signed` matrix may be.
        """
        indices, values, (height, width) = matrix.indices(), matrix.values(), matrix.shape
        if not len(values):
            return cls.empty(height, width, matrix.device).with_values(
                values if values.requires_grad else None
            )
        compress = _compress_on_gpu if matrix.is_cuda else _compress_on_cpu
        indptr, columns, sound = compress(indices, height, width)
        sound, lowest, highest = torch.stack([sound, *values.detach().aminmax()]).tolist()
        if not (sound and (signed or lowest >= 0)):
            raise InputError(
                "An edge set was changed in place: its entries are out of range, out of order or "
                "negative. A graph does not change; make a new Graph from the changed edges."
            )
        binary = lowest == highest == 1 and not values.requires_grad
        return cls(indptr, columns, None if binary else values, width)

    @classmethod
    def from_sorted(
        cls, rows: Tensor, columns: Tensor, values: Tensor | None, height: int, width: int
    ) -> "Csr":
        """Take entries that come row by row."""
        bounds = torch.arange(height + 1, device=rows.device)
        indptr = torch.searchsorted(rows.contiguous(), bounds, out_int32=True)
        return cls(indptr, columns.int().contiguous(), values, width)

    @classmethod
    def from_pairs(cls, rows: Tensor, columns: Tensor, height: int, width: int) -> "Csr":
        """Take pairs in any order. A repeated pair counts once."""
        keys = torch.unique(rows.long() * width + columns)
        return cls.from_sorted(keys // width, keys % width, None, height, width)

    @classmethod
    def one_hot(cls, columns: Tensor, width: int) -> "Csr":
        indptr = torch.arange(len(columns) + 1, dtype=torch.int32, device=columns.device)
        return cls(indptr, columns.int(), None, width)

    @classmethod
    def empty(cls, height: int, width: int, device: torch.device) -> "Csr":
        indptr = torch.zeros(height + 1, dtype=torch.int32, device=device)
        return cls(indptr, indptr[:0], None, width)

    @classmethod
    def side_by_side(cls, parts: Sequence["Csr"]) -> "Csr":
        """Join the parts' columns, as `hstack` does."""
        if len(parts) == 1:
            return parts[0]
        offsets = np.cumsum([0, *(part.width for part in parts)]).tolist()
        columns = torch.cat([part.indices + at for part, at in zip(parts, offsets, strict=False)])
        values = torch.cat([part.weights() for part in parts])
        if len(parts[0]) == 1:  # already in order; sorting would add a tenth to one search
            indptr = reduce(torch.add, (part.indptr for part in parts))
            return cls(indptr, columns, values, offsets[-1])
        rows, order = torch.cat([part.row_indices() for part in parts]).sort(stable=True)
        return cls.from_sorted(rows, columns[order], values[order], len(parts[0]), offsets[-1])

    def __len__(self) -> int:
        return self.indptr.shape[0] - 1

    def __or__(self, other: "Csr") -> "Csr":
        """The entries that are in either."""
        rows = torch.cat([self.row_indices(), other.row_indices()])
        columns = torch.cat([self.indices, other.indices])
        return Csr.from_pairs(rows, columns, len(self), self.width)

    def is_sound(self) -> bool:
        """Whether arrays from outside are rows of ascending columns, with finite values."""
        indptr, indices, values = self.indptr, self.indices, self.weights()
        if not (indptr.dtype == indices.dtype == torch.int32 and indptr.ndim == indices.ndim == 1):
            return False
        if not len(indptr) or indptr[0] or indptr[-1] != len(indices) or (self.lengths() < 0).any():
            return False
        if values.shape != indices.shape or not values.isfinite().all():
            return False
        pairs = torch.stack([self.row_indices(), indices.long()])
        return bool(_compress_on_cpu(pairs, len(self), self.width)[2])

    def coalesced(self) -> "Csr":
        """Each row with its columns in order, and the values of a repeated column summed."""
        keys, entries = (self.row_indices() * self.width + self.indices).unique(return_inverse=True)
        sums = keys.new_zeros(len(keys), dtype=torch.float64)
        sums = sums.index_add_(0, entries, self.weights().double()).float()
        width = max(self.width, 1)
        return Csr.from_sorted(keys // width, keys % width, sums, len(self), self.width)

    def lengths(self) -> Tensor:
        return self.indptr.diff()

    def row_indices(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.lengths().long(), output_size=len(self.indices))

    def weights(self) -> Tensor:
        """The value of each entry."""
        if self.values is None:
            return torch.ones(len(self.indices), dtype=torch.float32, device=self.indices.device)
        return self.values

    def span(self, first: int, stop: int) -> "Csr":
        """Consecutive rows, as views."""
        return next(self.spans([(first, stop)]))

    def spans(self, bounds: Sequence[tuple[int, int]]) -> Iterator["Csr"]:
        """`span` for each pair of bounds, with one wait for the device."""
        if list(bounds) == [(0, len(self))]:
            yield self
            return
        offsets = self.indptr[torch.from_numpy(np.array(bounds, np.int64))].tolist()
        for (first, stop), (low, high) in zip(bounds, offsets, strict=True):
            yield self._pick(self.indptr[first : stop + 1] - low, slice(low, high))

    def take(self, rows: Tensor) -> "Csr":
        """Any rows, in the order given. Row -1 is empty."""
        if rows.shape == (1,) and not rows.is_cuda and (row := int(rows)) >= 0:  # as in serving
            first, stop = self.indptr.numpy()[row : row + 2].tolist()
            return self._pick(
                torch.from_numpy(np.array([0, stop - first], np.int32)), slice(first, stop)
            )
        firsts = self.indptr[rows].long()
        lengths = (self.indptr[rows + 1] - firsts).clamp_(min=0)
        indptr = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
        entries = (firsts - indptr[:-1]).repeat_interleave(lengths)
        entries += torch.arange(len(entries), device=rows.device)
        return self._pick(indptr.int(), entries)

    def _pick(self, indptr: Tensor, entries: Tensor | slice) -> "Csr":
        values = None if self.values is None else self.values[entries]
        return Csr(indptr, self.indices[entries], values, self.width)

    def transposed(self) -> tuple["Csr", Tensor]:
        """The transposed pattern, and for each of its entries the entry that it came from."""
        if self.indptr.is_cuda:
            rows, order = self.indices.sort(stable=True)
            columns = self.row_indices()[order]
            return Csr.from_sorted(rows, columns, None, self.width, len(self)), order.int()
        found = transpose(self.indptr.numpy(), self.indices.numpy(), self.width)
        indptr, columns, order = map(torch.from_numpy, found)
        return Csr(indptr, columns, None, len(self)), order

    def to(self, device: torch.device | str) -> "Csr":
        values = None if self.values is None else self.values.to(device)
        return Csr(self.indptr.to(device), self.indices.to(device), values, self.width)

    def with_values(self, values: Tensor | None) -> "Csr":
        return replace(self, values=values)

    def to_coo(self, dtype: torch.dtype) -> Tensor:
        """The rows as a coalesced COO tensor. Each row's columns must ascend."""
        indices = torch.stack([self.row_indices(), self.indices.long()])
        return edge_set(indices, self.weights().to(dtype), (len(self), self.width))

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """indptr, indices and float32 values for a CPU kernel. No values means all ones."""
        indptr, columns = (
            part.contiguous().numpy(force=True) for part in (self.indptr, self.indices)
        )
        weights = (
            _ONES if self.values is None else self.values.float().contiguous().numpy(force=True)
        )
        return indptr, columns, weights


def _compress_on_gpu(indices: Tensor, height: int, width: int) -> tuple[Tensor, Tensor, Tensor]:
    """CSR from COO, and whether the entries are in range and strictly ascending."""
    rows, columns = indices
    keys = rows * width + columns
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    found = Csr.from_sorted(rows, columns, None, height, width)
    return found.indptr, found.indices, inside.all() & (keys[1:] > keys[:-1]).all()


def _compress_on_cpu(indices: Tensor, height: int, width: int) -> tuple[Tensor, Tensor, Tensor]:
    """The same in the one pass that the conversion needs anyway."""
    indptr, narrow = np.empty(height + 1, np.int32), np.empty(indices.shape[1], np.int32)
    rows, columns = indices.contiguous().numpy()
    sound = _compress(rows, columns, width, indptr, narrow)
    return torch.from_numpy(indptr), torch.from_numpy(narrow), torch.tensor(sound, device="cpu")


@kernel
def _compress(
    rows: np.ndarray, columns: np.ndarray, width: int, indptr: np.ndarray, narrow: np.ndarray
) -> bool:
    height, row, previous = len(indptr) - 1, -1, -1
    for entry in range(len(rows)):
        if rows[entry] != row or not entry:
            if not row < rows[entry] < height:
                return False
            while row < rows[entry]:
                row += 1
                indptr[row] = entry
            previous = -1
        if not previous < columns[entry] < width:
            return False
        narrow[entry] = previous = columns[entry]
    for later in range(row + 1, height + 1):
        indptr[later] = len(rows)
    return True
