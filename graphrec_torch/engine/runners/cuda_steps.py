"""A program's steps as the Triton kernels take them. They are built on the device, once."""

import functools
from dataclasses import dataclass
from enum import Enum, auto

import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.engine.numbering import Numbering, matrix_key
from graphrec_torch.engine.program import Program, SharesBy, Step
from graphrec_torch.engine.runners.protocol import Schedule
from graphrec_torch.kernels.chunks import CHUNK, ChunkedCsr
from graphrec_torch.kernels.cpu.hop_arrays import padded
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Sparse


class Way(Enum):
    PUSH = auto()  # from the nodes that were reached, with atomic additions
    PULL = auto()  # into every target
    DENSE = auto()  # in torch


class Hop:
    """A sparse matrix by target, for pulling, and by source, for pushing.

    A hub is a target of more than CHUNK edges, whose float32 sum would drift. So in `by_source`,
    each of its chunks after the first leads to an extra node, which follows the padded targets.
    `join_chunks` adds those to the hub, after which the nodes in `joined` get `joined_marks`.
    """

    def __init__(
        self, sources: Tensor, targets: Tensor, weights: Tensor | None, height: int, width: int
    ):
        rows = padded(width)
        order = (targets.long() * height + sources).argsort()
        sources, targets = sources[order], targets[order]
        self.weights = None if weights is None else weights.detach().float()[order]
        pulled = Csr.from_sorted(targets, sources, None, rows, height)
        self.by_target = chunked = ChunkedCsr.of(pulled.indptr, pulled.indices)
        nodes = rows + len(chunked.later_chunks)
        # Joining the chunks reaches the hubs, and empties the chunks' own nodes.
        self.joined = torch.cat([chunked.hubs, torch.arange(rows, nodes, device=order.device)])
        self.joined_marks = (self.joined < rows).to(torch.int8)
        if len(chunked.hubs):
            edges = torch.arange(len(targets), device=targets.device)
            chunk = (edges - chunked.indptr[targets]) // CHUNK
            later = rows + chunked.first_chunks[targets] - targets + chunk - 1
            targets = torch.where(chunk > 0, later, targets)
        sources, order = sources.sort(stable=True)
        weights = None if self.weights is None else self.weights[order]
        self.by_source = Csr.from_sorted(sources, targets[order], weights, height, nodes)

    @classmethod
    def of(cls, matrix: Sparse, orders: dict[int, Numbering]) -> "Hop":
        rows, (sources, targets) = matrix.rows(), (orders[size].positions for size in matrix.shape)
        return cls(sources[rows.row_indices()], targets[rows.indices], rows.values, *matrix.shape)

    @classmethod
    def identity(cls, size: int, device: torch.device) -> "Hop":
        nodes = torch.arange(size, device=device)
        return cls(nodes, nodes, None, size, size)


@dataclass(frozen=True)
class DeviceStep:
    """A `Step` in the engine's order of nodes, with its layers padded to whole groups.

    If a single later step reads the target, `reader_scale` is that step's `scale`. This step can
    apply it while writing, which saves a pass over the panels.
    """

    source: int
    target: int
    width: int
    last_use: bool
    scale: Tensor
    matrix: Hop | Tensor | SharesBy
    reader_scale: Tensor | None


def in_order(values: Tensor, order: Numbering) -> Tensor:
    """One value for each node, in the engine's order and padded with zeros."""
    return F.pad(values[order.nodes], (0, padded(len(values)) - len(values)))


def device_steps(
    program: Program, orders: dict[int, Numbering], hops: dict[tuple[int, bool], Hop]
) -> list[DeviceStep]:
    copies = functools.cache(lambda size: Hop.identity(size, program.scale.device))
    scales = {step: in_order(step.scale, orders[step.height]) for step in program.steps}
    prepared = []
    for number, step in enumerate(program.steps):
        matrix: Hop | Tensor | SharesBy
        if isinstance(step.matrix, Sparse):
            matrix = hops[matrix_key(step.matrix)]
        elif step.matrix is None:
            matrix = copies(step.width)
        elif isinstance(step.matrix, SharesBy):
            matrix = SharesBy(in_order(step.matrix.degrees, orders[step.width]))
        else:
            matrix = step.matrix.detach().float()[orders[step.height].nodes]
            matrix = matrix[:, orders[step.width].nodes]  # apart, so two copies at most
            matrix = F.pad(matrix, (0, -step.width % padded(1)))
        reader = _only_reader(step.target, program.steps[number + 1 :])
        reader_scale = None if reader is None else scales[reader]
        if isinstance(matrix, Hop) and reader_scale is not None:  # later chunks are their hubs'
            hubs = matrix.by_target.hubs[matrix.by_target.hub_of_later_chunk]
            reader_scale = torch.cat([reader_scale, reader_scale[hubs]])
        shape = step.source, step.target, step.width, step.last_use
        prepared.append(DeviceStep(*shape, scales[step], matrix, reader_scale))
    return prepared


def ways(program: Program, schedule: Schedule) -> list[Way]:
    """How to take each step. Only pushes mark a frontier, so a value that was pulled is dense.

    Atomic additions come in any order, so a caller who wants the same bits each time gets pulls.
    """
    planned, dense, found = iter(schedule.pulls), set(), []
    for step in program.steps:
        way = Way.PULL if isinstance(step.matrix, Sparse) else Way.DENSE
        pulls = way is Way.PULL and next(planned, False)
        sparse = step.source not in dense and not isinstance(step.matrix, Tensor | SharesBy)
        if sparse and not pulls and not torch.are_deterministic_algorithms_enabled():
            way = Way.PUSH
        else:
            dense.add(step.target)
        found.append(way)
    return found


def _only_reader(value: int, later: list[Step]) -> Step | None:
    """The step that multiplies the value by a matrix, if no other step touches it."""
    match [step for step in later if value in (step.source, step.target)]:
        case [step] if step.source == value and step.last_use and step.matrix is not None:
            return step
    return None
