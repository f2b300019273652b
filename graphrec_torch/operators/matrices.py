"""Operators that hold a matrix."""

import hashlib
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from graphrec_torch.errors import InputError
from graphrec_torch.graph.edges import as_edges
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.kernels.hop import index_of, pattern
from graphrec_torch.operators.algebra import Degree, Operator, Transpose
from graphrec_torch.operators.arithmetic import Arithmetic, Value
from graphrec_torch.operators.holding import Holder
from graphrec_torch.operators.scalar import Number


class Edges(Holder):
    """The tensors that a `Sparse` and its transpose share. A binary matrix has no weights."""

    def __init__(self, by_row: Csr):
        super().__init__()
        self.shape, self.count = (len(by_row), by_row.width), len(by_row.indices)
        self.index, self.weight = index_of(by_row), by_row.values
        if isinstance(by_row.values, nn.Parameter):
            digest = hashlib.sha256(repr(self.shape).encode())
            for part in by_row.indptr, by_row.indices:
                digest.update(part.cpu().numpy().data)
            self.fingerprints["weight"] = digest.digest()

    @property
    def weights(self) -> Tensor | None:
        weights = self.read("weight")
        if weights is not None and weights.shape != (self.count,):
            raise InputError(
                f"{self.count:,} edges need one weight each, not shape {tuple(weights.shape)}."
            )
        return weights


class Sparse(Operator):
    """One hop along the edges of a matrix, given in any form that `Graph` takes.

    With `learnable=True`, `weights` is a parameter, in the order of the coalesced entries.
    """

    def __init__(self, matrix: Any, learnable: bool = False):
        self._take(as_edges(matrix), learnable)

    @classmethod
    def of_graph(cls, edge_set: Tensor, learnable: bool = False) -> "Sparse":
        """Take an edge set of a `Graph`, which needs no conversion."""
        return cls.__new__(cls)._take(edge_set, learnable)

    def _take(self, matrix: Tensor, learnable: bool) -> "Sparse":
        by_row = Csr.from_coo(matrix)
        if learnable:
            by_row = by_row.with_values(nn.Parameter(matrix.values().detach().clone()))
        elif by_row.values is not None:  # a copy, so that it shares nothing with the graph
            by_row = by_row.with_values(by_row.values.clone())
        return self._hold(Edges(by_row), False, matrix.values())

    def _hold(self, edges: Edges, flipped: bool, like: Tensor) -> "Sparse":
        super().__init__(edges.shape[flipped], edges.shape[not flipped], like)
        self.edges, self.flipped = edges, flipped
        return self

    @classmethod
    def from_rows(cls, rows: Csr, like: Tensor) -> "Sparse":
        """Take rows that are known to be valid, with each row's columns in ascending order."""
        return cls.__new__(cls)._hold(Edges(rows), False, like)

    @property
    def weights(self) -> Tensor | None:
        return self.edges.weights

    @property
    def T(self) -> "Sparse":
        return self.transposed()

    def transposed(self) -> "Sparse":
        return Sparse.__new__(Sparse)._hold(self.edges, not self.flipped, self.anchor)

    def rows(self) -> Csr:
        index, weights = self.edges.index, self.edges.weights
        if self.flipped and weights is not None:
            weights = weights.index_select(0, index[-1])
        found = pattern(index, self.flipped)
        return Csr(found.indptr, found.indices, weights, self.shape[1])

    def counts(self, incoming: bool = False) -> Tensor:
        """The number of edges out of each input node, or into each output node."""
        return pattern(self.edges.index, self.flipped != incoming).indptr.diff()

    def pattern(self) -> "Sparse":
        """The same edges, all of weight 1."""
        if self.weights is None:
            return self
        return Sparse.from_rows(self.rows().with_values(None), self.anchor)

    def degree(self, power: Number | Tensor = 1) -> Operator:
        return _Count(self, power) if self.weights is None else Degree(self, power)

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        return arithmetic.hop(x, self)

    def formula(self) -> str:
        name = f"Sparse[{self.edges.count:,} edges]"
        return f"{name}.T" if self.flipped else name


class _Count(Degree):
    """A binary matrix's degrees need no hop."""

    reverse: Sparse

    def sums(self, dtype: torch.dtype) -> Tensor:
        return self.reverse.counts(incoming=True).to(dtype)


class Dense(Operator):
    """A dense matrix of shape `(inputs, outputs)`, such as EASE's. A parameter stays live.

    >>> Dense(torch.tensor([[0.0, 2.0], [-1.0, 0.0]]))(torch.tensor([1.0, 3.0]))
    tensor([-3.,  2.])
    """

    def __init__(self, matrix: Tensor | np.ndarray):
        if isinstance(matrix, np.ndarray):
            matrix = torch.from_numpy(np.require(matrix, requirements=["C", "W"]))
        if not isinstance(matrix, Tensor) or matrix.layout != torch.strided:
            raise InputError("Dense takes a dense tensor or array. For other forms, use Sparse.")
        if matrix.ndim != 2 or not matrix.is_floating_point():
            raise InputError(
                f"Dense takes a float matrix, not {matrix.dtype} of shape {tuple(matrix.shape)}."
            )
        if not (matrix.requires_grad or isinstance(matrix, nn.Parameter)):
            matrix = matrix.contiguous()  # the engine reads rows, and `linalg` returns columns
        super().__init__(matrix.shape[0], matrix.shape[1], matrix)
        self.hold("weight", matrix)

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        return arithmetic.dense(x, self.read("weight"))

    def transposed(self) -> Operator:
        return _DenseTranspose(self)

    def to_dense(self) -> Tensor:
        return self.read("weight").clone()

    def formula(self) -> str:
        return f"Dense[{self.shape[0]:,} x {self.shape[1]:,}]"


class _DenseTranspose(Transpose):
    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        return arithmetic.dense(x, self.original.read("weight").T)


class LowRank(Operator):
    """`left @ right.T`, for factors of shape `(inputs, rank)` and `(outputs, rank)`."""

    left: Tensor
    right: Tensor

    def __init__(self, left: Tensor, right: Tensor):
        if left.ndim != 2 or left.shape[1:] != right.shape[1:]:
            raise ValueError(f"Factors {tuple(left.shape)} and {tuple(right.shape)} do not match.")
        super().__init__(len(left), len(right), left)
        self.hold("left", left)
        self.hold("right", right)

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        return arithmetic.dense(arithmetic.dense(x, self.read("left")), self.read("right").T)

    def transposed(self) -> Operator:
        return _LowRankTranspose(self)

    def formula(self) -> str:
        return f"LowRank[{self.left.shape[1]}]"


class _LowRankTranspose(Transpose):
    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        left, right = self.original.read("left"), self.original.read("right")
        return arithmetic.dense(arithmetic.dense(x, right), left.T)
