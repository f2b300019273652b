"""Edge sets: coalesced sparse COO tensors of positive weights, with indices in range."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.data.foreign import is_table
from graphrec_torch.errors import InputError

# Kernels index with 32 bits, and need room to round a count up to whole blocks.
LIMIT = 2**31 - 2**24
_ODD_MULTIPLIER = 0x2545F4914F6CDD1D  # spreads neighbouring keys over all 64 bits


@runtime_checkable
class SciPyMatrix(Protocol):
    def tocoo(self) -> object: ...


@runtime_checkable
class TorchSparseTensor(Protocol):
    def sparse_sizes(self) -> tuple[int, int]: ...


Array = Tensor | np.ndarray | Sequence[float] | Sequence[Sequence[float]]
# An array is a dense matrix or an edge_index, and a pair is (edge_index, weights).
Matrix = Array | tuple[Array, Array | None] | SciPyMatrix | TorchSparseTensor


class Entries(NamedTuple):
    """A matrix's entries as given: in any order, perhaps repeated, not yet checked."""

    indices: Tensor
    weights: Tensor | None
    shape: tuple[int, ...] | None  # an edge_index has none
    source: Tensor | None = None  # the COO tensor that they are from

    @property
    def borrowed(self) -> bool:
        """Whether the indices may be the caller's own tensor. Other forms are converted."""
        return self.shape is None or self.source is not None

    def extent(self, axis: int) -> int:
        """The fewest rows (axis 0) or columns (axis 1) that hold every entry."""
        return max(int(self.indices[axis].max()) + 1, 0) if self.indices.numel() else 0


def as_edges(
    matrix: Matrix | Entries,
    shape: tuple[int, int] | None = None,
    name: str = "matrix",
    signed: bool = False,
) -> Tensor:
    """Turn a matrix into an edge set, or refuse it.

    `matrix` is a SciPy matrix, a torch tensor of any layout, a `torch_sparse.SparseTensor`, an
    `edge_index` (integers, 2 × edges) or a pair `(edge_index, weights)`. Repeated entries add up,
    except in a bare `edge_index`, where every edge weighs 1. The result shares no memory with
    `matrix`, and gradients reach the weights given.

    An entry of 0 is no edge, and a negative one is refused. With `signed`, both are kept.
    """
    given = entries(matrix, name)
    indices, weights = given.indices, given.weights
    size = tuple(shape or given.shape or (given.extent(0), given.extent(1)))
    _check(given, size, name, signed)

    keys = _keys(indices)
    ordered = bool((keys[1:] > keys[:-1]).all())
    if (source := given.source) is not None and source.requires_grad:
        if not source.is_coalesced():  # only then does torch let gradients through
            return as_edges(source.coalesce(), shape, name, signed)
        weights = source.values()
    if ordered and given.borrowed:
        indices = indices.clone(memory_format=torch.contiguous_format)
    if weights is None:
        if not ordered:
            indices = _unpack(keys.unique())
        return edge_set(indices, torch.ones(indices.shape[1], device=indices.device), size)

    dtype = torch.float64 if weights.dtype == torch.float64 else torch.float32
    weights = weights.to(dtype, copy=ordered)
    if not ordered:
        keys, edge = keys.unique(return_inverse=True)
        indices, weights = _unpack(keys), weights.new_zeros(len(keys)).index_add(0, edge, weights)
    return _of_sums(indices, weights, size, keep_zeros=signed)


def inverse_of(given: Entries, coalesced: Tensor) -> Tensor | None:
    """The position of each given entry in the coalesced tensor, or None if that is its own."""
    if torch.equal(given.indices, coalesced.indices()):
        return None
    return torch.searchsorted(_keys(coalesced.indices()), _keys(given.indices), out_int32=True)


def checksum(edges: Tensor) -> int:
    """Tells edge sets apart by their entries, whatever their shape, device and dtype."""
    mixed = (_keys(edges.indices()) + 1) * _ODD_MULTIPLIER
    bits = edges.detach().values().float().view(torch.int32).long()
    return int(((mixed ^ mixed >> 32) * (2 * bits + 1)).sum())


def entries(matrix: Any, name: str) -> Entries:
    """Read any of the forms that `as_edges` takes, without handing its indices to a kernel."""
    if isinstance(matrix, Entries):
        return matrix
    if hasattr(matrix, "tocoo"):
        return _scipy_entries(matrix, name)
    if hasattr(matrix, "sparse_sizes"):
        rows, columns, weights = matrix.coo()
        return Entries(torch.stack([rows, columns]), weights, tuple(matrix.sparse_sizes()))
    if isinstance(matrix, tuple) and len(matrix) == 2:
        first = _tensor(matrix[0], name)
        if first.ndim == 2:
            weights = None if matrix[1] is None else _tensor(matrix[1], name).to(first.device)
            return Entries(_edge_index(first, name), weights, None)
    tensor = _tensor(matrix, name)
    if tensor.layout == torch.strided and not _holds_weights(tensor):
        return Entries(_edge_index(tensor, name), None, None)
    _check_matrix(tuple(tensor.shape), name)
    if tensor.layout == torch.strided:
        indices = tensor.nonzero().T
        return Entries(indices, tensor[indices[0], indices[1]], tuple(tensor.shape))
    if tensor.dense_dim():
        raise InputError(f"{name} has dense dimensions. Give a tensor that is sparse in both.")
    if tensor.layout == torch.sparse_coo:
        return Entries(tensor._indices(), tensor._values(), tuple(tensor.shape), tensor)
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        indices = _decompress(tensor.crow_indices(), tensor.col_indices(), name)
    else:
        indices = _decompress(tensor.ccol_indices(), tensor.row_indices(), name).flip(0)
    return _block_entries(indices, tensor.values(), tuple(tensor.shape))


def edge_set(indices: Tensor, weights: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Wrap edges that are known to be sorted, distinct and in range."""
    return torch.sparse_coo_tensor(
        indices.contiguous(), weights.contiguous(), shape, device=indices.device,
        is_coalesced=True, check_invariants=False,
    )  # fmt: skip


def from_pairs(
    rows: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray | bool,
    shape: tuple[int, int],
    dtype: torch.dtype = torch.float32,
    add: bool = True,
) -> tuple[Tensor, int]:
    """The edge set of the pairs without a negative position, and the number of such pairs.

    `weights` is each pair's weight, or True to count repeats, or False for edges of weight 1.
    NaN stands for a pair without a weight. It adds 1, or without `add` changes no known weight.
    """
    keys = rows.astype(np.int64)
    keys <<= 32
    keys |= columns  # a negative row or column makes the key negative
    if isinstance(weights, bool):
        keys.sort()
        keys = keys[np.searchsorted(keys, 0) :]
    else:
        order = np.argsort(keys)[np.count_nonzero(keys < 0) :]
        keys, weights = keys[order], weights[order]
    first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=first[1:])
    indices = _unpack(torch.from_numpy(keys[first]))
    check_limit(indices.shape[1], "edges")
    if weights is False:
        return edge_set(indices, indices.new_ones(indices.shape[1], dtype=dtype), shape), len(keys)
    starts = np.flatnonzero(first)
    sums = np.diff(starts, append=len(keys))
    if weights is not True and not add:
        sums = np.nan_to_num(np.fmax.reduceat(weights, starts), nan=1)
    elif weights is not True:
        weights[np.isnan(weights)] = 1
        # Rounding depends on the order of a long sum, and the order of the rows must not show.
        summed = np.flatnonzero(np.repeat(sums > 2, sums))
        weights[summed] = weights[summed[np.lexsort((weights[summed], keys[summed]))]]
        sums = np.add.reduceat(weights, starts)
    return _of_sums(indices, torch.from_numpy(sums).to(dtype), shape), len(keys)


def check_limit(count: int, what: str) -> None:
    """Refuse more nodes in a layer, or edges in a set, than the kernels can index."""
    if count >= LIMIT:
        raise InputError(f"{count:,} {what} are too many: the limit is {LIMIT - 1:,}. Use fewer.")


def _check(given: Entries, shape: tuple[int, ...], name: str, signed: bool) -> None:
    indices, weights = given.indices, given.weights
    if len(shape) != 2 or not all(isinstance(size, Integral) and size >= 0 for size in shape):
        raise InputError(f"shape must be the numbers of rows and of columns, not {shape}.")
    if given.shape not in (None, shape):
        raise InputError(f"{name} has shape {given.shape}, but must have shape {shape}.")
    check_limit(indices.shape[1], f"edges in {name}")
    for positions, size, axis in zip(indices, shape, ("row", "column"), strict=True):
        check_limit(size, f"{axis}s in {name}")
        for index in map(int, positions.aminmax() if len(positions) else ()):
            if not 0 <= index < size:
                raise InputError(
                    f"{name} has an entry in {axis} {index}, outside its {size:,} {axis}s. "
                    "Indices count from 0."
                )
    if weights is None:
        return
    if weights.shape != indices.shape[1:] or weights.is_complex():
        raise InputError(
            f"{name} needs one real weight for each of its {indices.shape[1]:,} entries, "
            f"not {weights.dtype} of shape {tuple(weights.shape)}."
        )
    numbers = weights.detach() if weights.is_floating_point() else weights.float()
    wrong = numbers[~(numbers.isfinite() & ((numbers >= 0) | signed))]
    if len(wrong):
        rule = "finite" if signed else "finite and at least 0"
        raise InputError(f"{name} has the weight {wrong[0]}. Weights must be {rule}.")


def _check_matrix(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        raise InputError(f"{name} must have two dimensions, not shape {shape}.")


def _of_sums(
    indices: Tensor, weights: Tensor, shape: tuple[int, ...], keep_zeros: bool = False
) -> Tensor:
    if len(weights):
        lowest, highest = weights.detach().aminmax()
        if torch.maximum(highest, -lowest).isinf():
            raise InputError(f"An edge's weight is too large for {weights.dtype}. Scale them down.")
        if not keep_zeros and lowest == 0:
            indices, weights = indices[:, weights != 0], weights[weights != 0]
    return edge_set(indices, weights, shape)


def _keys(indices: Tensor) -> Tensor:
    return indices[0] << 32 | indices[1]


def _unpack(keys: Tensor) -> Tensor:
    indices = keys.new_empty((2, len(keys)))
    torch.bitwise_right_shift(keys, 32, out=indices[0])
    torch.bitwise_and(keys, 2**32 - 1, out=indices[1])
    return indices


def _tensor(values: Any, name: str) -> Tensor:
    if isinstance(values, Tensor):
        return values
    if not is_table(values):  # a log of numbers would pass for a matrix
        with suppress(TypeError, ValueError):
            return torch.from_numpy(np.array(values))  # copied, as it may change or be read-only
    raise InputError(
        f"{name} must be a sparse matrix, an edge_index or (edge_index, weights), not this "
        f"{type(values).__name__}. For a log, use Graph.from_log."
    )


def _holds_weights(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex() or tensor.dtype == torch.bool


def _edge_index(tensor: Tensor, name: str) -> Tensor:
    if tensor.ndim != 2 or len(tensor) != 2 or _holds_weights(tensor):
        raise InputError(
            f"{name} is {tensor.dtype} of shape {tuple(tensor.shape)}. An edge_index holds "
            "integers in shape (2, edges), and a dense matrix holds floats or booleans."
        )
    return tensor.long()


def _scipy_entries(matrix: Any, name: str) -> Entries:
    _check_matrix(matrix.shape, name)
    if matrix.format in ("csr", "csc", "bsr"):  # SciPy's own conversion trusts the offsets
        indices = _decompress(_tensor(matrix.indptr, name), _tensor(matrix.indices, name), name)
        indices = indices.flip(0) if matrix.format == "csc" else indices
    else:
        matrix = matrix.tocoo()
        indices = torch.from_numpy(np.array([matrix.row, matrix.col], np.int64))
    return _block_entries(indices, _tensor(matrix.data, name), matrix.shape)


def _decompress(offsets: Tensor, minor: Tensor, name: str) -> Tensor:
    counts = offsets.long().diff()
    if offsets[:1].tolist() != [0] or offsets[-1] != len(minor) or (counts < 0).any():
        raise InputError(f"{name} is damaged: its offsets must rise from 0 to {len(minor):,}.")
    return torch.stack([torch.repeat_interleave(counts), minor.long()])


def _block_entries(indices: Tensor, weights: Tensor, shape: tuple[int, ...]) -> Entries:
    """Entries whose weights may be dense blocks, as in the BSR and BSC layouts."""
    if weights.ndim == 3:
        block = indices.new_tensor(weights.shape[1:])
        inside = indices.new_ones(weights.shape[1:]).nonzero().T
        indices = ((indices * block[:, None])[:, :, None] + inside[:, None, :]).flatten(1)
    return Entries(indices, weights.flatten(), shape)
