"""Operators that hold a matrix."""

import numpy as np
import torch
from torch import Tensor, nn

from graphrec_torch.errors import InputError
from graphrec_torch.graph.edges import Matrix, as_edges, entries, inverse_of
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.kernels.hop import pattern
from graphrec_torch.operators.algebra import Degree, Operator, Transpose
from graphrec_torch.operators.arithmetic import Arithmetic, Value
from graphrec_torch.operators.edges import Edges
from graphrec_torch.operators.scalar import Number


class Sparse(Operator):
    """One hop along the edges of a matrix, given in any form that `Graph` takes, of any sign.

    `shape` gives an `edge_index` the rows and columns that no edge reaches. With `learnable=True`,
    `weights` is a parameter, in the order of the coalesced entries.

    >>> hop = Sparse(torch.tensor([[1, 0], [0, 1]]), shape=(2, 3))
    >>> hop(torch.tensor([1.0, 10.0]), edge_weight=torch.tensor([-2.0, 3.0]))
    tensor([-20.,   3.,   0.])
    """

    def __init__(
        self, matrix: Matrix, learnable: bool = False, *, shape: tuple[int, int] | None = None
    ):
        if not isinstance(learnable, bool):
            raise InputError(
                "learnable is True or False. Write Sparse((edge_index, weights), shape=...)."
            )
        given = entries(matrix, "matrix")
        coalesced = as_edges(given, shape, signed=True)
        by_row = _own_values(Csr.from_coo(coalesced, signed=True), coalesced, learnable)
        self._hold(Edges.of(by_row, inverse_of(given, coalesced)), False, coalesced.values())

    @classmethod
    def of_graph(cls, edge_set: Tensor, learnable: bool = False) -> "Sparse":
        """Take an edge set of a `Graph`, which needs no conversion."""
        by_row = _own_values(Csr.from_coo(edge_set), edge_set, learnable)
        return cls.from_rows(by_row, edge_set.values())

    @classmethod
    def from_rows(cls, rows: Csr, like: Tensor) -> "Sparse":
        """Take rows that are known to be valid, with each row's columns in ascending order."""
        return cls.__new__(cls)._hold(Edges.of(rows), False, like)

    def _hold(self, edges: Edges, flipped: bool, like: Tensor) -> "Sparse":
        super().__init__(edges.shape[flipped], edges.shape[not flipped], like)
        self.edges, self.flipped = edges, flipped
        return self

    @property
    def weights(self) -> Tensor | None:
        return self.edges.weights

    @property
    def T(self) -> "Sparse":
        return self.transposed()

    def transposed(self) -> "Sparse":
        return Sparse.__new__(Sparse)._hold(self.edges, not self.flipped, self.anchor)

    def over(self, edges: Edges) -> "Sparse":
        return Sparse.__new__(Sparse)._hold(edges, self.flipped, self.anchor)

    def with_weights(
        self, weights: Tensor | None = None, *, edge_weight: Tensor | None = None
    ) -> "Sparse":
        return self.over(self._reweighted_edges(weights, edge_weight))

    def abs(self) -> "Sparse":
        """The weights' absolute values, whose sums are the degrees of a signed graph."""
        return self if self.weights is None else self.with_weights(self.weights.abs())

    def indices(self) -> Tensor:
        """The input and the output node of each entry, 2 × entries, in the order of `weights`."""
        found = pattern(self.edges.index, by_column=False)
        by_row = Csr(found.indptr, found.indices, None, self.edges.shape[1])
        ends = torch.stack([by_row.row_indices(), by_row.indices.long()])
        return ends.flip(0) if self.flipped else ends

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


def _own_values(rows: Csr, matrix: Tensor, learnable: bool) -> Csr:
    """The rows with values that share no memory with the matrix."""
    if learnable:
        return rows.with_values(nn.Parameter(matrix.values().detach().clone()))
    return rows if rows.values is None else rows.with_values(rows.values.clone())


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
