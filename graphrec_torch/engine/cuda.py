"""The tuned CUDA path: Triton hops over panels of users."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.engine.numbering import (
    Order,
    identity,
    lay_out_all,
)
from graphrec_torch.engine.plain import MatrixRanker
from graphrec_torch.engine.program import INPUT, Program, Step
from graphrec_torch.engine.ranking import CANDIDATE_BYTES, best_of
from graphrec_torch.engine.runner import Footprint
from graphrec_torch.engine.tuned import TunedRunner
from graphrec_torch.kernels.layout import SLOT_EDGES, Layout, padded
from graphrec_torch.kernels.rows import Rows
from graphrec_torch.kernels.triton_hops import LANES, pull_panels, push_panels
from graphrec_torch.operators import Sparse

PUSH_COST = 4  # an atomic addition against a plain read


class _Hop:
    """A layout on the device."""

    def __init__(self, layout: Layout, device: torch.device):
        parts = [torch.from_numpy(array).to(device) for array in layout]
        weighted = len(layout.push_weights) > 0
        self.push = parts[0], parts[1], parts[2] if weighted else None
        self.pull = parts[3], parts[4], parts[5] if weighted else None
        self.degrees, self.edges, self.slots = parts[0].diff(), len(parts[1]), len(parts[6])
        self.hubs, self.hub_of_slot = parts[6].long().unique_consecutive(return_inverse=True)


@dataclass
class _Panels:
    """`values[panel, node, lane]`. While `marks` exists, every unmarked line is zero."""

    values: Tensor
    marks: Tensor | None

    def lines(self) -> Tensor:
        assert self.marks is not None
        return self.marks.view(-1).nonzero()[:, 0]


class CudaRunner(TunedRunner):
    name, lanes, push_cost = "Triton", LANES, PUSH_COST

    def __init__(self, program: Program, items: Order, threads: int):
        super().__init__(program, items, threads)
        self.device = items.device
        self.clean: list[Tensor] = []  # zeroed buffers: wide panels cost too much to clear whole

    def footprint(self) -> Footprint:
        nodes = padded(max(self.program.widths())) + self.edges // SLOT_EDGES + 1
        dense = sum(s.height * s.width for s in self.program.steps if isinstance(s.matrix, Tensor))
        per_user = 4 * nodes * (self.program.most_alive() + 2)
        block_size = min(max((1 << 28) // nodes // LANES * LANES, 1024), 1 << 16)
        return Footprint(
            16 * self.edges + 8 * dense + LANES * per_user, 0, per_user, block_size, CANDIDATE_BYTES
        )

    @cached_property
    def steps(self) -> list[tuple[Step, Tensor, _Hop | Tensor | None]]:
        """Each step with its scale and its matrix, renumbered."""
        layouts = lay_out_all(self.program, self.orders, self.threads)
        hops = {key: _Hop(layout, self.device) for key, layout in layouts.items()}
        prepared = []
        for step in self.program.steps:
            sources, targets = (self.orders[n].nodes_on_device for n in (step.height, step.width))
            matrix: _Hop | Tensor | None = None
            if isinstance(step.matrix, Sparse):
                matrix = hops[identity(step.matrix)]
            elif step.matrix is not None:
                matrix = step.matrix.detach().float()[sources][:, targets]
            prepared.append((step, step.scale[sources], matrix))
        return prepared

    @cached_property
    def scale(self) -> Tensor | None:
        scale = self.program.scale[self.items.nodes_on_device]
        return None if bool((scale == 1).all()) else scale

    def top_k(
        self, profiles: Rows, excluded: Rows, allowed: Tensor | None, k: int, threads: int
    ) -> tuple[Tensor, Tensor]:
        result, seats = self._walk(profiles)
        _scatter(result.values, excluded, seats, self.items, result.values.new_zeros(()))
        scale, count = self.scale, len(self.items.nodes)
        if allowed is not None:
            scale = allowed[self.items.nodes_on_device] * (1.0 if scale is None else scale)
        panels, places = result.values[:, : padded(count)], None
        if result.marks is not None and 4 * len(lines := result.lines()) < result.marks.numel():
            panels, places = _compacted(result.values, lines)
        if scale is not None:
            scale = F.pad(scale, (0, padded(count) - count))
            panels *= (scale if places is None else scale[places])[..., None]
        items, scores = best_of(panels, k, self.items, places)
        self._recycle(result)
        return items[seats], scores[seats]

    def scores(self, profiles: Rows, threads: int) -> Tensor:
        result, seats = self._walk(profiles)
        by_user = result.values.mT[seats // LANES, seats % LANES]
        self._recycle(result)
        return by_user[:, self.items.places_on_device].mul_(self.program.scale)

    def from_item_side(self, block_size: int, threads: int) -> MatrixRanker:
        return MatrixRanker(self, self.program.inputs, self.items, block_size)

    def release(self) -> None:
        self.clean.clear()

    def _walk(self, profiles: Rows) -> tuple[_Panels, Tensor]:
        """The result, and each user's seat: their lane, counted through the panels."""
        inputs, count = self.orders[self.program.inputs], -(-len(profiles) // LANES)
        seats = self.seating.order(profiles).argsort()
        start = self._zeros(count, self._nodes(INPUT, self.program.inputs))
        assert start.marks is not None
        start.marks[_scatter(start.values, profiles, seats, inputs, profiles.weights().float())] = 1
        alive = {INPUT: start}
        for step, scale, matrix in self.steps:
            source, nodes = alive[step.source], self._nodes(step.target, step.width)
            lines = _frontier(source, matrix)
            target = alive.get(step.target)
            fresh = target is None
            if target is None and lines is None and isinstance(matrix, _Hop):
                target = _Panels(source.values.new_empty(count, nodes, LANES), None)
                target.values[:, padded(step.width) :] = 0  # the pull writes all the rest
            alive[step.target] = target = target or self._zeros(count, nodes)
            if lines is None:
                _step_dense(step, scale, matrix, source, target, fresh)
            else:
                _step_sparse(scale, matrix, source, lines, target)
            if isinstance(matrix, _Hop) and matrix.slots:
                _fold_slots(target, matrix, padded(step.width))
            if step.last_use:
                self._recycle(alive.pop(step.source))
        return alive[self.program.result], seats

    def _nodes(self, value: int, width: int) -> int:
        hops = (m for step, _, m in self.steps if step.target == value and isinstance(m, _Hop))
        return padded(width) + max((hop.slots for hop in hops), default=0)

    def _zeros(self, count: int, nodes: int) -> _Panels:
        shape = count, nodes, LANES
        for _ in range(len(self.clean)):
            with suppress(IndexError):  # another thread took it
                if (values := self.clean.pop(0)).shape == shape:
                    break
                if len(values) == count:
                    self.clean.append(values)
        else:
            values = torch.zeros(shape, dtype=torch.float32, device=self.device)
        return _Panels(values, torch.zeros(count, nodes, dtype=torch.int8, device=self.device))

    def _recycle(self, panels: _Panels) -> None:
        if panels.marks is not None and len(self.clean) <= self.program.most_alive():
            panels.values.view(-1, LANES).index_fill_(0, panels.lines(), 0)
            self.clean.append(panels.values)


def _scatter(
    panels: Tensor, rows: Rows, seats: Tensor, order: Order, values: Tensor
) -> tuple[Tensor, Tensor]:
    """Write the rows' entries into their users' lanes, and return their panels and nodes."""
    seat = seats[rows.owners()]
    lines = seat // LANES, order.places_on_device[rows.columns.long()]
    panels[*lines, seat % LANES] = values
    return lines


def _frontier(source: _Panels, matrix: _Hop | Tensor | None) -> Tensor | None:
    """The source's reached lines, unless a dense step would cost less than following them."""
    if source.marks is None or isinstance(matrix, Tensor):
        return None
    lines, (count, nodes) = source.lines(), source.marks.shape
    if matrix is None or not matrix.edges:
        return lines
    edges = int(matrix.degrees[lines % nodes].sum())
    return lines if edges * PUSH_COST < count * (matrix.edges + len(matrix.pull[0])) else None


def _step_sparse(
    scale: Tensor, matrix: _Hop | Tensor | None, source: _Panels, lines: Tensor, target: _Panels
) -> None:
    marks = target.marks
    if marks is None:
        marks = target.values.new_empty(target.values.shape[:2], dtype=torch.int8)
    if matrix is None:
        panel, node = lines // source.values.shape[1], lines % source.values.shape[1]
        target.values[panel, node] += source.values[panel, node] * scale[node, None]
        marks[panel, node] = 1
    elif isinstance(matrix, _Hop) and matrix.edges and len(lines):
        push_panels(matrix.push, scale, lines, source.values, target.values, marks)


def _step_dense(
    step: Step,
    scale: Tensor,
    matrix: _Hop | Tensor | None,
    source: _Panels,
    target: _Panels,
    fresh: bool,
) -> None:
    x, out = source.values[:, : step.height], target.values[:, : step.width]
    if isinstance(matrix, _Hop):
        pull_panels(matrix.pull, scale, source.values, target.values, add=not fresh)
    elif matrix is None:
        out.addcmul_(x, scale[:, None])
    else:
        out += ((x * scale[:, None]).mT.contiguous() @ matrix).mT
    target.marks = None


def _fold_slots(target: _Panels, hop: _Hop, first: int) -> None:
    slots = target.values[:, first : first + hop.slots]
    sums = slots.new_zeros(len(slots), len(hop.hubs), LANES, dtype=torch.float64)
    sums.index_add_(1, hop.hub_of_slot, slots.double())
    target.values.index_add_(1, hop.hubs, sums.float())
    slots.zero_()
    if target.marks is not None:
        target.marks[:, hop.hubs] |= sums.ne(0).any(2).to(torch.int8)
        target.marks[:, first:] = 0


def _compacted(values: Tensor, lines: Tensor) -> tuple[Tensor, Tensor]:
    """Each panel's reached lines, moved to its front, and the nodes that they belong to."""
    panel, node = lines // values.shape[1], lines % values.shape[1]
    row = torch.arange(len(lines), device=lines.device) - torch.searchsorted(panel, panel)
    rows = padded(int(row.max()) + 1 if len(row) else 1)
    panels, places = values.new_zeros(len(values), rows, LANES), lines.new_zeros(len(values), rows)
    panels[panel, row], places[panel, row] = values[panel, node], node
    return panels, places
