"""The operator, and what its methods build: products, sums and diagonals."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from numbers import Real
from typing import Any, overload

import torch
from torch import Tensor, nn

from graphrec_torch.errors import InputError
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators.arithmetic import (
    Arithmetic,
    Columns,
    SparseColumns,
    Value,
    columns_for,
)
from graphrec_torch.operators.edges import Edges
from graphrec_torch.operators.holding import Holder
from graphrec_torch.operators.scalar import Number, Scalar, as_number, value_of


class Operator(Holder):
    """A map from one layer of a graph to another. It acts on rows, and `A @ B` applies A first.

    A subclass defines `walk`, `transposed` and `formula`.
    """

    linear = True
    has_steps = False  # whether a walk that is not linear takes only the arithmetic's steps
    built_from: object = None  # `Algorithm.operator` notes itself and its graph here

    def __init__(self, inputs: int, outputs: int, like: Tensor):
        super().__init__()
        self.shape = inputs, outputs
        # Follows `.to()`, so that an operator without weights has a device and dtype too.
        self.anchor = like.new_zeros(())

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        """Apply the operator to x by the arithmetic's steps."""
        raise NotImplementedError

    def transposed(self) -> "Operator":
        raise TypeError(f"{type(self).__name__} is not linear, so it has no transpose.")

    def formula(self) -> str:
        return type(self).__name__

    def forward(
        self,
        x: Tensor,
        backend: str = "auto",
        *,
        weights: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Map `(..., inputs)`, dense or sparse, to dense `(..., outputs)`.

        `weights` or `edge_weight` weigh the edges for this call only; see `with_weights`.
        """
        if weights is not None or edge_weight is not None:
            return self.with_weights(weights, edge_weight=edge_weight).forward(x, backend)
        if x.shape[-1:] != self.shape[:1]:
            raise ValueError(f"Expected shape (..., {self.shape[0]}), not {tuple(x.shape)}.")
        if x.layout != torch.strided:
            x = x.to_dense()
        batch = x.shape[:-1]
        out = self._map_columns(x.reshape(math.prod(batch), self.shape[0]).T, backend)
        return out.T.contiguous().reshape(*batch, self.shape[1])

    def _map_columns(self, x: Tensor, backend: str = "auto") -> Tensor:
        if x.device != self.device:
            raise ValueError(f"The input is on {x.device}, but the operator is on {self.device}.")
        result = torch.promote_types(x.dtype, self.dtype)
        working = torch.promote_types(result, torch.float32)  # long sums need float32
        with torch.autocast(x.device.type, enabled=False):
            return self.walk(x.to(working).contiguous(), columns_for(backend, working)).to(result)

    def with_weights(
        self, weights: Tensor | None = None, *, edge_weight: Tensor | None = None
    ) -> "Operator":
        """This operator with other weights on its one sparse matrix. It is cheap, and never waits.

        `weights` are in the order of the coalesced entries. `edge_weight` is in the order of the
        `edge_index` that the matrix was made from, and repeated edges add up. The transpose takes
        the same order, degrees follow the new weights, and gradients reach them.
        """
        return self.over(self._reweighted_edges(weights, edge_weight))

    def _reweighted_edges(self, weights: Tensor | None, edge_weight: Tensor | None) -> Edges:
        found = [part for part in self.modules() if isinstance(part, Edges)]
        if len(found) != 1:
            raise InputError(
                f"Edge weights need an operator of one sparse matrix, and this has {len(found)}. "
                "Call with_weights on the Sparse that they belong to, and compose the result."
            )
        given = edge_weight if weights is None else weights
        if not isinstance(given, Tensor) or (weights is not None and edge_weight is not None):
            raise InputError("Give one tensor, as either weights or edge_weight.")
        given = given if given.is_floating_point() else given.to(self.dtype)
        return found[0].with_weights(found[0].coalesced(given) if weights is None else given)

    def over(self, edges: Edges) -> "Operator":
        """The same formula with `edges` in place of those that it has."""
        if [part for part in self.modules() if isinstance(part, Edges)]:
            raise InputError(
                f"{type(self).__name__} cannot change its weights. Build it on A.with_weights(w)."
            )
        return self

    @property
    def device(self) -> torch.device:
        return self.anchor.device

    @property
    def dtype(self) -> torch.dtype:
        return self.anchor.dtype

    @property
    def T(self) -> "Operator":
        """The transpose, which shares this operator's tensors."""
        return self.transposed()

    def is_linear(self) -> bool:
        return all(part.linear for part in self.modules() if isinstance(part, Operator))

    def can_be_recorded(self) -> bool:
        parts = (part for part in self.modules() if isinstance(part, Operator))
        return all(part.linear or part.has_steps for part in parts)

    def degree(self, power: Number | Tensor = 1) -> "Operator":
        """The diagonal of the row sums, raised to a power. A zero sum stays zero.

        As in torch, a negative sum to a fractional power is NaN; see `Sparse.abs`.
        """
        return Degree(self, power)

    def normalized(self) -> "Operator":
        """This operator with each nonzero row scaled to sum to 1."""
        return self.degree(-1) @ self

    def to_dense(self) -> Tensor:
        self._require_matrix()
        return self(torch.eye(self.shape[0], dtype=self.dtype, device=self.device))

    def to_sparse(self) -> Tensor:
        """The matrix as a coalesced COO tensor, built by sparse products."""
        self._require_matrix()
        working = torch.promote_types(self.dtype, torch.float32)
        identity = Csr.one_hot(torch.arange(self.shape[0], device=self.device), self.shape[0])
        columns = self.walk(identity.to_coo(working), SparseColumns(working))
        return columns.t().coalesce().to(self.dtype)

    def _require_matrix(self) -> None:
        if not self.is_linear():
            raise TypeError(f"{self.formula()} is not linear, so it has no matrix.")

    @overload
    def matmul(self, other: "Operator") -> "Operator": ...
    @overload
    def matmul(self, other: Tensor) -> Tensor: ...
    def matmul(self, other: "Operator | Tensor") -> "Operator | Tensor":
        """`self @ other`, for torch.compile, which cannot trace `@` beside a module.

        `__torch_function__` is no way out: the compiler hands it both orders of `@` alike.
        """
        if isinstance(other, Operator):
            return Product(self, other)
        if other.layout == torch.strided and other.shape[:-1] == self.shape[1:]:
            return self.T._map_columns(other)  # the kernels' own layout, so nothing is copied
        return self.T(other) if other.ndim == 1 else self.T(other.mT).mT

    @overload
    def __matmul__(self, other: "Operator") -> "Operator": ...
    @overload
    def __matmul__(self, other: Tensor) -> Tensor: ...
    def __matmul__(self, other: "Operator | Tensor") -> "Operator | Tensor":
        return self.matmul(other) if isinstance(other, Operator | Tensor) else NotImplemented

    def __rmatmul__(self, x: Tensor) -> Tensor:
        return self(x)

    def __add__(self, other: "Operator") -> "Operator":
        return Sum(self, other) if isinstance(other, Operator) else NotImplemented

    def __mul__(self, number: Number | Tensor) -> "Operator":
        if not isinstance(number, Real | Scalar | Tensor):
            return NotImplemented
        return Product(self, Identity(self.shape[1], self.anchor, number))

    __rmul__ = __mul__

    def __neg__(self) -> "Operator":
        return self * -1

    def __sub__(self, other: "Operator") -> "Operator":
        return self + -other

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.shape[0]} -> {self.shape[1]}: {self.formula()})"


def _flattened(kind: "type[Product | Sum]", operators: Iterable[Operator]) -> Any:
    # Lists, since torch.compile crashes on a generator that a new module was made from.
    nested = [part.parts if isinstance(part, kind) else [part] for part in operators]
    return nn.ModuleList([part for parts in nested for part in parts])


def _anchor_of(operators: Sequence[Operator]) -> Tensor:
    """Multiples of the identity hold no tensor, so they go wherever the other operators are."""
    placed = [operator for operator in operators if not _is_a_number(operator)]
    return (placed or operators)[-1].anchor


def _is_a_number(operator: Operator) -> bool:
    if isinstance(operator, Product | Sum):
        return all(_is_a_number(part) for part in operator.parts)
    return isinstance(operator, Identity)


class Product(Operator):
    """The factors, applied from left to right."""

    def __init__(self, *factors: Operator):
        super().__init__(factors[0].shape[0], factors[-1].shape[1], _anchor_of(factors))
        for left, right in pairwise(factors):
            if left.shape[1] != right.shape[0]:
                raise ValueError(f"Shapes {left.shape} and {right.shape} cannot be multiplied.")
        self.parts = _flattened(Product, factors)

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        for factor in self.parts:
            x = factor.walk(x, arithmetic)
        return x

    def transposed(self) -> Operator:
        return Product(*[factor.T for factor in self.parts][::-1])

    def over(self, edges: Edges) -> Operator:
        return Product(*[factor.over(edges) for factor in self.parts])

    def formula(self) -> str:
        return " @ ".join(factor.formula() for factor in self.parts)


class Sum(Operator):
    def __init__(self, *terms: Operator):
        super().__init__(*terms[0].shape, _anchor_of(terms))
        if any(term.shape != self.shape for term in terms):
            raise ValueError(f"Shapes {[term.shape for term in terms]} cannot be added.")
        self.parts = _flattened(Sum, terms)

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        total, *others = [term.walk(x, arithmetic) for term in self.parts]
        for other in others:
            total = arithmetic.add(total, other)
        return total

    def transposed(self) -> Operator:
        return Sum(*[term.T for term in self.parts])

    def over(self, edges: Edges) -> Operator:
        return Sum(*[term.over(edges) for term in self.parts])

    def formula(self) -> str:
        return f"({' + '.join(term.formula() for term in self.parts)})"


class Transpose(Operator):
    """The transpose of an operator that has parameters of its own, which stay there."""

    def __init__(self, original: Operator):
        super().__init__(original.shape[1], original.shape[0], original.anchor)
        self.original = original

    def transposed(self) -> Operator:
        return self.original

    def over(self, edges: Edges) -> Operator:
        return self.original.over(edges).T

    def formula(self) -> str:
        return f"({self.original.formula()}).T"


class Scaling(Operator):
    """A diagonal operator."""

    def factor(self, dtype: torch.dtype) -> float | Tensor:
        raise NotImplementedError

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        return arithmetic.scale(x, arithmetic.factor(self))

    def transposed(self) -> Operator:
        return self


class Identity(Scaling):
    """The identity times a number, with the device and dtype of `like`."""

    def __init__(self, size: int, like: Tensor | None = None, times: Number | Tensor = 1):
        super().__init__(size, size, torch.empty(()) if like is None else like)
        self.times = as_number(times)

    def factor(self, dtype: torch.dtype) -> float | Tensor:
        return value_of(self.times, dtype)

    def formula(self) -> str:
        return "I" if self.times == 1 else f"{self.times:g} I"


class Diagonal(Scaling):
    def __init__(self, values: Tensor):
        if values.ndim != 1 or not values.is_floating_point():
            raise ValueError("A diagonal takes a vector of floats.")
        super().__init__(len(values), len(values), values)
        self.hold("weight", values)  # `parametrize` cannot take the name "values"

    @property
    def values(self) -> Tensor:
        return self.read("weight")

    def factor(self, dtype: torch.dtype) -> Tensor:
        return self.values.to(dtype)


class Degree(Scaling):
    """An operator's row sums to a power. They are summed anew each time, to follow the weights."""

    def __init__(self, operator: Operator, power: Number | Tensor = 1):
        super().__init__(operator.shape[0], operator.shape[0], operator.anchor)
        self.reverse, self.power = operator.T, as_number(power)

    def sums(self, dtype: torch.dtype) -> Tensor:
        ones = self.anchor.new_ones(self.reverse.shape[0], 1, dtype=dtype)
        return self.reverse.walk(ones, Columns(dtype))[:, 0]

    def factor(self, dtype: torch.dtype) -> Tensor:
        sums = self.sums(dtype)
        live = sums != 0
        # Masking twice keeps NaN out of the gradient as well as the result.
        return torch.where(live, torch.where(live, sums, 1) ** value_of(self.power, dtype), 0)

    def over(self, edges: Edges) -> Operator:
        return Degree(self.reverse.over(edges).T, self.power)

    def formula(self) -> str:
        return f"D^{self.power:g}"
