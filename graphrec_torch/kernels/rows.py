"""Sparse rows as plain CSR index tensors, which copy and travel as sparse tensors do not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.data.edges import edge_set
from graphrec_torch.kernels.layout import transpose


@dataclass(frozen=True)
class Rows:
    """Row r holds `columns[starts[r]:starts[r + 1]]`. Without `values`, every entry is 1."""

    starts: Tensor
    columns: Tensor
    values: Tensor | None
    width: int

    @classmethod
    def from_coo(cls, matrix: Tensor) -> "Rows":
        """Take a coalesced COO tensor."""
        (owners, columns), values = matrix.indices(), matrix.values()
        binary = not values.requires_grad and bool((values == 1).all())
        return cls.from_sorted(owners, columns, None if binary else values, *matrix.shape)

    @classmethod
    def from_sorted(
        cls, owners: Tensor, columns: Tensor, values: Tensor | None, height: int, width: int
    ) -> "Rows":
        """Take entries that come row by row."""
        bounds = torch.arange(height + 1, device=owners.device)
        starts = torch.searchsorted(owners.contiguous(), bounds, out_int32=True)
        return cls(starts, columns.int().contiguous(), values, width)

    @classmethod
    def from_pairs(cls, owners: Tensor, columns: Tensor, height: int, width: int) -> "Rows":
        """Take pairs in any order. A repeated pair counts once."""
        keys = torch.unique(owners.long() * width + columns)
        return cls.from_sorted(keys // width, keys % width, None, height, width)

    @classmethod
    def one_hot(cls, columns: Tensor, width: int) -> "Rows":
        starts = torch.arange(len(columns) + 1, dtype=torch.int32, device=columns.device)
        return cls(starts, columns.int(), None, width)

    @classmethod
    def empty(cls, height: int, width: int, device: torch.device) -> "Rows":
        starts = torch.zeros(height + 1, dtype=torch.int32, device=device)
        return cls(starts, starts[:0], None, width)

    @classmethod
    def side_by_side(cls, parts: Sequence["Rows"]) -> "Rows":
        """Join the parts' columns, as `hstack` does."""
        if len(parts) == 1:
            return parts[0]
        offsets = np.cumsum([0, *(part.width for part in parts)]).tolist()
        owners, order = torch.cat([part.owners() for part in parts]).sort(stable=True)
        columns = torch.cat([part.columns + at for part, at in zip(parts, offsets, strict=False)])
        values = torch.cat([part.weights() for part in parts])
        return cls.from_sorted(owners, columns[order], values[order], len(parts[0]), offsets[-1])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __or__(self, other: "Rows") -> "Rows":
        """The entries that are in either."""
        owners = torch.cat([self.owners(), other.owners()])
        columns = torch.cat([self.columns, other.columns])
        return Rows.from_pairs(owners, columns, len(self), self.width)

    def lengths(self) -> Tensor:
        return self.starts.diff()

    def owners(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.lengths().long(), output_size=len(self.columns))

    def weights(self) -> Tensor:
        """The value of each entry."""
        if self.values is None:
            return torch.ones(len(self.columns), dtype=torch.float32, device=self.columns.device)
        return self.values

    def span(self, first: int, stop: int) -> "Rows":
        """Consecutive rows, as views."""
        return next(self.spans([(first, stop)]))

    def spans(self, bounds: Sequence[tuple[int, int]]) -> Iterator["Rows"]:
        """`span` for each pair of bounds, with one wait for the device."""
        if list(bounds) == [(0, len(self))]:
            yield self
            return
        offsets = self.starts[torch.from_numpy(np.array(bounds, np.int64))].tolist()
        for (first, stop), (low, high) in zip(bounds, offsets, strict=True):
            yield self._pick(self.starts[first : stop + 1] - low, slice(low, high))

    def take(self, rows: Tensor) -> "Rows":
        """Any rows, in the order given. Row -1 is empty."""
        firsts = self.starts[rows].long()
        lengths = (self.starts[rows + 1] - firsts).clamp_(min=0)
        starts = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
        entries = (firsts - starts[:-1]).repeat_interleave(lengths)
        entries += torch.arange(len(entries), device=rows.device)
        return self._pick(starts.int(), entries)

    def _pick(self, starts: Tensor, entries: Tensor | slice) -> "Rows":
        values = None if self.values is None else self.values[entries]
        return Rows(starts, self.columns[entries], values, self.width)

    def transposed(self) -> tuple["Rows", Tensor]:
        """The transposed pattern, and for each of its entries the entry that it came from."""
        if self.starts.is_cuda:
            rows, order = self.columns.sort(stable=True)
            columns = self.owners()[order]
            return Rows.from_sorted(rows, columns, None, self.width, len(self)), order.int()
        found = transpose(self.starts.numpy(), self.columns.numpy(), self.width)
        starts, columns, order = map(torch.from_numpy, found)
        return Rows(starts, columns, None, len(self)), order

    def to(self, device: torch.device | str) -> "Rows":
        values = None if self.values is None else self.values.to(device)
        return Rows(self.starts.to(device), self.columns.to(device), values, self.width)

    def with_values(self, values: Tensor | None) -> "Rows":
        return replace(self, values=values)

    def to_coo(self, dtype: torch.dtype) -> Tensor:
        """The rows as a coalesced COO tensor. Each row's columns must ascend."""
        indices = torch.stack([self.owners(), self.columns.long()])
        return edge_set(indices, self.weights().to(dtype), (len(self), self.width))

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Starts, columns and float32 values for a CPU kernel. No values means all ones."""
        values = self.columns[:0] if self.values is None else self.values.detach()
        parts = self.starts, self.columns, values.float()
        starts, columns, weights = (part.cpu().contiguous().numpy() for part in parts)
        return starts, columns, weights
