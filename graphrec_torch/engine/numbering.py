"""The engine's private order of nodes."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.engine.program import Program
from graphrec_torch.kernels.cpu.hop_arrays import padded
from graphrec_torch.kernels.sorting import largest_first
from graphrec_torch.operators import Sparse


class Numbering:
    """A layer's nodes by falling degree, then by index. For items, this is the tie rule.

    `nodes[position]` is the graph's index of a node, and `positions` is the inverse.
    """

    def __init__(self, degrees: Tensor):
        self.nodes = largest_first(degrees)
        indices = torch.arange(len(degrees), dtype=torch.int32, device=degrees.device)
        self.positions = torch.empty_like(indices).index_put_((self.nodes,), indices)

    @cached_property
    def padded_nodes(self) -> Tensor:
        return F.pad(self.nodes, (0, padded(len(self.nodes)) - len(self.nodes)), value=-1)


def number_layers(program: Program, items: Numbering) -> dict[int, Numbering]:
    """A numbering for each layer, keyed by its number of nodes, as steps know layers only by that.

    Any permutation gives the same scores, so two layers of one size can share theirs. By degree,
    neighbouring rows have similar lengths, and the ranking meets the likely winners first.
    """
    return {
        width: items if width == len(items.nodes) else Numbering(degree)
        for width, degree in layer_degrees(program).items()
    }


def layer_degrees(program: Program) -> dict[int, Tensor]:
    degrees = {w: program.scale.new_zeros(w, dtype=torch.int32) for w in program.widths()}
    for matrix in distinct_matrices(program).values():
        degrees[matrix.shape[0]] += matrix.counts()
        degrees[matrix.shape[1]] += matrix.counts(incoming=True)
    return degrees


def matrix_key(matrix: Sparse) -> tuple[int, bool]:
    """Equal for operators that hop along the same edges in the same direction."""
    return id(matrix.edges), matrix.flipped


def edge_count(program: Program) -> int:
    return sum(matrix.edges.count for matrix in distinct_matrices(program).values())


def distinct_matrices(program: Program) -> dict[tuple[int, bool], Sparse]:
    return {matrix_key(s.matrix): s.matrix for s in program.steps if isinstance(s.matrix, Sparse)}
