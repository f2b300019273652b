"""The few steps that operators are made of, and the backends that take them.

An operator describes itself once, in `walk`, through these steps. Taking them on dense columns
applies it; on sparse ones builds its matrix; and the engine records them to make a program.
"""

import warnings
from dataclasses import replace
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor

from graphrec_torch.errors import InputError, check_choice
from graphrec_torch.graph.edges import edge_set
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.kernels.dense import matmul
from graphrec_torch.kernels.hop import hop, pattern
from graphrec_torch.kernels.shares import shares
from graphrec_torch.operators.edges import Edges

Value = TypeVar("Value")
BACKENDS = ("auto", "torch", "torch_sparse", "triton")


class DiagonalMatrix(Protocol):
    def factor(self, dtype: torch.dtype) -> float | Tensor: ...


class SparseMatrix(Protocol):
    edges: Edges
    flipped: bool  # whether it is the transpose of `edges`

    @property
    def T(self) -> "SparseMatrix": ...
    def rows(self) -> Csr: ...


class Arithmetic(Protocol[Value]):
    def factor(self, diagonal: DiagonalMatrix) -> float | Tensor: ...
    def hop(self, x: Value, matrix: SparseMatrix) -> Value: ...
    def dense(self, x: Value, matrix: Tensor) -> Value: ...
    def scale(self, x: Value, factor: float | Tensor) -> Value: ...
    def add(self, x: Value, y: Value) -> Value: ...

    def shares(self, x: Value, total: Value, degrees: Tensor) -> Value:
        """The one step that is not linear; see `kernels.shares`. `total` has a single node."""


class Columns:
    """Dense `[node, user]` tensors, hopped by the tuned kernels."""

    def __init__(self, dtype: torch.dtype, triton: bool = False):
        self.dtype, self.triton = dtype, triton

    def factor(self, diagonal: DiagonalMatrix) -> float | Tensor:
        return diagonal.factor(self.dtype)

    def hop(self, x: Tensor, matrix: SparseMatrix) -> Tensor:
        edges = matrix.edges
        weights = None if edges.weights is None else edges.weights.to(self.dtype)
        return hop(x, weights, edges.index, matrix.flipped, self.triton)

    def dense(self, x: Tensor, matrix: Tensor) -> Tensor:
        return matmul(matrix.to(self.dtype).T, x)

    def scale(self, x: Tensor, factor: float | Tensor) -> Tensor:
        return x * (factor[:, None] if isinstance(factor, Tensor) and factor.ndim else factor)

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y

    def shares(self, x: Tensor, total: Tensor, degrees: Tensor) -> Tensor:
        return shares(x, total, degrees)


class PlainColumns(Columns):
    """The reference: a sparse COO tensor times a dense block."""

    def __init__(self, dtype: torch.dtype):
        super().__init__(dtype)
        self.prepared: dict[SparseMatrix | DiagonalMatrix, Any] = {}

    def factor(self, diagonal: DiagonalMatrix) -> float | Tensor:
        if diagonal not in self.prepared:
            self.prepared[diagonal] = super().factor(diagonal)
        return self.prepared[diagonal]

    def hop(self, x: Tensor, matrix: SparseMatrix) -> Tensor:
        chunked = pattern(matrix.edges.index, by_column=not matrix.flipped)
        if matrix not in self.prepared:
            chunks = replace(matrix.T.rows(), indptr=chunked.chunk_indptr)
            self.prepared[matrix] = self.prepare(chunks.to_coo(self.dtype))
        return chunked.row_sums(self.prepared[matrix] @ x.contiguous())

    def prepare(self, matrix: Tensor) -> Any:
        return matrix


class TorchSparseColumns(PlainColumns):
    """Hops through the torch_sparse package."""

    def __init__(self, dtype: torch.dtype):
        super().__init__(dtype)
        try:
            from torch_sparse import SparseTensor
        except ImportError as error:
            raise InputError(
                "backend=torch_sparse needs the torch-sparse package: install conda-forge's "
                "pytorch_sparse, or use backend=auto."
            ) from error
        self.sparse_tensor = SparseTensor

    def prepare(self, matrix: Tensor) -> Any:
        (row, col), value = matrix.indices(), matrix.values()
        return self.sparse_tensor(
            row=row, col=col, value=value, sparse_sizes=tuple(matrix.shape), is_sorted=True
        )


class SparseColumns(PlainColumns):
    """Sparse `[node, user]` tensors."""

    def hop(self, x: Tensor, matrix: SparseMatrix) -> Tensor:
        with warnings.catch_warnings():  # torch multiplies through CSR, and calls that a beta
            warnings.filterwarnings("ignore", "Sparse CSR tensor support")
            return torch.sparse.mm(matrix.T.rows().to_coo(self.dtype), x)

    def dense(self, x: Tensor, matrix: Tensor) -> Tensor:
        return torch.sparse.mm(x.t(), matrix.to(self.dtype)).T.to_sparse()

    def scale(self, x: Tensor, factor: float | Tensor) -> Tensor:
        x = x.coalesce()
        if isinstance(factor, Tensor) and factor.ndim:
            factor = factor[x.indices()[0]]
        return edge_set(x.indices(), x.values() * factor, x.shape)


def columns_for(backend: str, dtype: torch.dtype) -> Columns:
    if backend in ("auto", "triton"):
        return Columns(dtype, triton=backend == "triton")
    check_choice("backend", backend, BACKENDS)
    return PlainColumns(dtype) if backend == "torch" else TorchSparseColumns(dtype)
