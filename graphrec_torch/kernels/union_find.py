"""Connected components of a bipartite graph, by union-find."""

import numpy as np

from graphrec_torch.kernels.cpu.compiling import kernel, subkernel
from graphrec_torch.kernels.csr import Csr


def first_nodes(matrix: Csr) -> np.ndarray:
    """For each row and then each column, the first of the nodes that it is connected with."""
    parents = np.arange(len(matrix) + matrix.width)
    indptr, indices, _ = matrix.with_values(None).arrays()
    _unite(indptr, indices, parents)
    return parents


@kernel
def _unite(indptr: np.ndarray, indices: np.ndarray, parents: np.ndarray) -> None:
    height = len(indptr) - 1
    for row in range(height):
        for edge in range(indptr[row], indptr[row + 1]):
            one, other = _root(parents, row), _root(parents, height + indices[edge])
            parents[max(one, other)] = min(one, other)
    for node in range(len(parents)):  # a parent comes before its children, so one pass flattens
        parents[node] = parents[parents[node]]


@subkernel
def _root(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node
