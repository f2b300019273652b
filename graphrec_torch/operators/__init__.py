"""Differentiable maps between the layers of a graph: `op(x) == x @ op.to_dense()`."""

from graphrec_torch.operators.algebra import Degree, Diagonal, Identity, Operator, Product, Sum
from graphrec_torch.operators.learned import Learned
from graphrec_torch.operators.matrices import Dense, LowRank, Sparse
from graphrec_torch.operators.polynomial import Chebyshev, Polynomial
from graphrec_torch.operators.scalar import Scalar

__all__ = [
    "Chebyshev",
    "Degree",
    "Dense",
    "Diagonal",
    "Identity",
    "Learned",
    "LowRank",
    "Operator",
    "Polynomial",
    "Product",
    "Scalar",
    "Sparse",
    "Sum",
]
