"""The engine's private order of nodes."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.engine.program import Program
from graphrec_torch.kernels.compiling import in_threads
from graphrec_torch.kernels.layout import Layout, lay_out
from graphrec_torch.operators import Sparse


class Order:
    """A layer's nodes by falling degree, then by index. For items, this is the tie rule."""

    def __init__(self, degrees: Tensor):
        indices = np.arange(len(degrees), dtype=np.int32)
        self.nodes = np.sort(-degrees.cpu().numpy().astype(np.int64) << 32 | indices).astype(
            np.int32
        )
        self.places = np.empty_like(indices)
        self.places[self.nodes] = indices
        self.device = degrees.device

    @cached_property
    def nodes_on_device(self) -> Tensor:
        return torch.from_numpy(self.nodes).to(self.device, torch.int64)

    @cached_property
    def places_on_device(self) -> Tensor:
        return torch.from_numpy(self.places).to(self.device, torch.int64)


def number_layers(program: Program, items: Order) -> dict[int, Order]:
    """An order for each width in the program. Two layers of one width share theirs, harmlessly.

    Neighbouring rows then have like lengths, and the ranking meets the likely winners first.
    """
    degrees = {width: torch.zeros(width, device=items.device).long() for width in program.widths()}
    for matrix in _matrices(program).values():
        degrees[matrix.shape[0]] += matrix.counts()
        degrees[matrix.shape[1]] += matrix.counts(incoming=True)
    return {
        width: items if width == len(items.nodes) else Order(degree)
        for width, degree in degrees.items()
    }


def identity(matrix: Sparse) -> tuple[int, bool]:
    """Equal for operators that hop along the same edges in the same direction."""
    return id(matrix.edges), matrix.flipped


def lay_out_all(
    program: Program, orders: dict[int, Order], threads: int
) -> dict[tuple[int, bool], Layout]:
    def one(matrix: Sparse) -> Layout:
        sources, targets = (orders[size] for size in matrix.shape)
        degrees = matrix.counts(incoming=True).cpu().numpy()[targets.nodes]
        return lay_out(matrix.rows().arrays(), sources.nodes, targets.places, degrees)

    matrices = _matrices(program)
    threads = threads if edge_count(program) > 100_000 else 1
    return dict(zip(matrices, in_threads(one, list(matrices.values()), threads), strict=True))


def edge_count(program: Program) -> int:
    return sum(len(matrix.edges.columns) for matrix in _matrices(program).values())


def _matrices(program: Program) -> dict[tuple[int, bool], Sparse]:
    return {identity(s.matrix): s.matrix for s in program.steps if isinstance(s.matrix, Sparse)}
