"""The CUDA runner: Triton hops over panels of users. No block waits for the device."""

from dataclasses import dataclass
from functools import cached_property
from threading import get_ident

import torch
from torch import Tensor

from graphrec_torch.engine.numbering import Numbering, distinct_matrices
from graphrec_torch.engine.program import INPUT, Program, SharesBy
from graphrec_torch.engine.ranking import CANDIDATE_BYTES, GROUP, best_of
from graphrec_torch.engine.runners.cuda_steps import (
    DeviceStep,
    Hop,
    Way,
    device_steps,
    in_order,
    ways,
)
from graphrec_torch.engine.runners.panels import LastLayout, PanelRunner
from graphrec_torch.engine.runners.protocol import GPU_SCORES, Footprint, Schedule
from graphrec_torch.engine.runners.rankers import MatrixRanker
from graphrec_torch.kernels.chunks import CHUNK
from graphrec_torch.kernels.cpu.hop_arrays import padded
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.kernels.cuda import hops as triton_hops
from graphrec_torch.kernels.cuda.hops import LANES, Ranking
from graphrec_torch.kernels.dense import matmul
from graphrec_torch.kernels.shares import shares

PUSH_COST = 4  # an atomic addition against a plain read
FEW_PANELS = 16  # among so few users, sorting finds hardly any that are alike


@dataclass
class _Panels:
    """`values[panel, node, lane]`. `marks[panel, node]`, if kept, marks the frontier."""

    values: Tensor
    marks: Tensor | None = None
    scaled: bool = False  # whether the scale of the step that reads it has been applied


class CudaRunner(PanelRunner):
    name, lanes, push_cost, small_job = "Triton", LANES, PUSH_COST, LANES

    def __init__(
        self, program: Program, items: Numbering, threads: int, last: LastLayout | None = None
    ):
        super().__init__(program, items, threads, last)
        self.device = items.nodes.device
        # Panels of zeros to use again, since clearing a frontier costs less than filling anew.
        # They are kept by thread and shape, because threads may be on different streams.
        self.zeroed: dict[tuple[int, tuple[int, ...]], Tensor] = {}

    def footprint(self) -> Footprint:
        widths, steps = self.program.widths(), self.program.steps
        nodes = padded(max(widths)) + self.edges // CHUNK + 1
        dense = sum(s.height * s.width for s in steps if isinstance(s.matrix, Tensor))
        per_user = 4 * (nodes * (self.program.most_alive() + 1) + sum(widths))
        block_size = min(max(GPU_SCORES // nodes // LANES * LANES, 1024), 1 << 16)
        return Footprint(
            fixed=16 * self.edges + 8 * dense + LANES * per_user,  # a last panel is held whole
            per_user=per_user,
            block_size=block_size,
            per_candidate=CANDIDATE_BYTES,
            per_matrix_row=MatrixRanker.bytes_per_row(per_user, len(self.items.nodes)),
        )

    @cached_property
    def steps(self) -> list[DeviceStep]:
        matrices = distinct_matrices(self.program).items()
        hops = self.laid_out("hops", lambda: {key: Hop.of(m, self.orders) for key, m in matrices})
        return device_steps(self.program, self.orders, hops)

    @cached_property
    def scale(self) -> Tensor:
        return in_order(self.program.scale, self.items)

    @cached_property
    def into_panels(self) -> Hop:
        return Hop.identity(self.program.inputs, self.device)

    def top_k(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None, k: int, schedule: Schedule
    ) -> tuple[Tensor, Tensor]:
        walk, rows = _Walk(self, profiles, schedule), len(self.scale)
        scale = self.scale if allowed is None else self.scale * in_order(allowed, self.items)
        ranking = Ranking(
            triton_hops.exclusion_bits(excluded, walk.order, self.items.positions, rows),
            scale.new_empty(walk.panels, LANES, rows // GROUP),
        )
        result = walk.run(scale, ranking)
        lists = best_of(result.values[:, :rows].mT, k, self.items, ranking.maxima)
        walk.recycle(result)
        return walk.by_user(lists[0]), walk.by_user(lists[1])

    def scores(self, profiles: Csr, schedule: Schedule) -> Tensor:
        walk = _Walk(self, profiles, schedule)
        result = walk.run()
        scores = result.values.mT.index_select(2, self.items.positions).flatten(0, 1)
        walk.recycle(result)
        return walk.by_user(scores).mul_(self.program.scale)

    def from_item_side(self, block_size: int, schedule: Schedule) -> MatrixRanker:
        return MatrixRanker(self, self.program.inputs, self.items, block_size, schedule)

    def release(self) -> None:
        self.zeroed.clear()


class _Walk:
    """One block on its way through the program. The profiles stay sparse for as long as they can.

    Lane n, counted through the panels, has user `order[n]`, or user n if there is no order.
    """

    def __init__(self, runner: CudaRunner, profiles: Csr, schedule: Schedule):
        self.runner, self.program, self.users = runner, runner.program, len(profiles)
        self.steps = list(zip(runner.steps, ways(self.program, schedule), strict=True))
        self.panels = -(-self.users // LANES)
        self.alive: dict[int, _Panels] = {}
        self.order = self.lanes = None
        lanes = torch.repeat_interleave(profiles.lengths(), output_size=len(profiles.indices))
        pushes_panels = any(way is Way.PUSH and step.source != INPUT for step, way in self.steps)
        if pushes_panels and self.panels > FEW_PANELS:
            self.order = runner.user_order.of(profiles)
            self.lanes = self.order.argsort()
            lanes = self.lanes[lanes]
        nodes = runner.orders[self.program.inputs].positions.index_select(0, profiles.indices)
        values = None if profiles.values is None else profiles.values.float().contiguous()
        self.entries = lanes, nodes, values

    def by_user(self, by_lane: Tensor) -> Tensor:
        return by_lane[: self.users] if self.lanes is None else by_lane[self.lanes]

    def run(self, scale: Tensor | None = None, ranking: Ranking | None = None) -> _Panels:
        """The result. With `ranking`, it is also multiplied by `scale`, and ranked."""
        ranked = False
        for number, (step, way) in enumerate(self.steps, 1):
            if step.target == INPUT:  # it adds to the profiles, so they must be in panels first
                self._value(INPUT)
            if way is Way.PUSH:
                self._push(step)
            elif way is Way.DENSE:
                self._multiply(step)
            # A last pull also excludes items and finds the groups' maxima, in the same kernel.
            elif ranked := ranking is not None and number == len(self.steps):
                self._pull(step, scale, ranking)
            else:
                self._pull(step, step.reader_scale)
            if step.last_use and step.source in self.alive:
                self.recycle(self.alive.pop(step.source))
        result = self._value(self.program.result)
        if ranking is not None and scale is not None and not ranked:
            triton_hops.rank(result.values, result.marks, scale, ranking)
        return result

    def recycle(self, panels: _Panels) -> None:
        """Clear the frontier, and keep the panels for `_zeros`."""
        if panels.marks is not None and self.panels > 1:
            triton_hops.clear(panels.values, panels.marks)
            self.runner.zeroed[get_ident(), panels.values.shape] = panels.values

    def _push(self, step: DeviceStep) -> None:
        hop = step.matrix
        assert isinstance(hop, Hop)
        target = self.alive.get(step.target)
        reader_scale = None
        if target is None:
            target = self.alive[step.target] = self._zeros(step.target, step.width)
            if target.marks is None and step.reader_scale is not None:
                reader_scale, target.scaled = step.reader_scale, True
        onward = hop.by_source, (step.scale, reader_scale), target.values, target.marks
        if (source := self.alive.get(step.source)) is None:  # the profiles, still sparse
            triton_hops.push_entries(self.entries, *onward)
        else:
            assert source.marks is not None
            triton_hops.push_panels(source.values, source.marks, *onward)
        if len(hop.by_target.hubs):
            first = padded(step.width)
            triton_hops.join_chunks(hop.by_target, target.values, target.values[:, first:])
            target.values[:, first:].zero_()
            if target.marks is not None:
                target.marks[:, hop.joined] = hop.joined_marks

    def _pull(self, step: DeviceStep, scale: Tensor | None, ranking: Ranking | None = None) -> None:
        hop = step.matrix
        assert isinstance(hop, Hop)
        x, (target, add) = self._scaled(step), self._dense_target(step)
        triton_hops.pull(
            hop.by_target, hop.weights, x, target.values, add=add, scale=scale, ranking=ranking
        )
        target.scaled = scale is not None

    def _multiply(self, step: DeviceStep) -> None:
        """A dense matrix, shares, or a copy of dense panels."""
        (target, add), rows = self._dense_target(step), padded(step.width)
        out = target.values[:, :rows]
        if isinstance(step.matrix, Tensor):
            x = self._scaled(step)[:, : len(step.matrix)].mT.contiguous()
            product = matmul(x, step.matrix).mT
            out.add_(product) if add else out.copy_(product)
        elif isinstance(step.matrix, SharesBy):
            out.copy_(shares(out, self._scaled(step)[:, :1], step.matrix.degrees))
        else:
            terms = self._value(step.source).values[:, :rows], step.scale[:, None]
            out.addcmul_(*terms) if add else torch.mul(*terms, out=out)

    def _scaled(self, step: DeviceStep) -> Tensor:
        """The step's source times its scale, which the step before has usually applied."""
        source = self._value(step.source)
        if source.scaled:
            return source.values
        return source.values[:, : len(step.scale)] * step.scale[:, None]

    def _value(self, value: int) -> _Panels:
        if value not in self.alive:  # the profiles
            panels = self.alive[value] = self._zeros(value, self.program.inputs)
            hop = self.runner.into_panels.by_source
            triton_hops.push_entries(self.entries, hop, (None, None), panels.values, panels.marks)
        return self.alive[value]

    def _dense_target(self, step: DeviceStep) -> tuple[_Panels, bool]:
        """The panels that a step overwrites or adds to, and whether it adds."""
        if (target := self.alive.get(step.target)) is not None:
            target.marks = None
            return target, True
        values = self.runner.scale.new_empty(shape := self._shape(step.target, step.width))
        if shape[1] > padded(step.width):
            values[:, padded(step.width) :].zero_()
        return self.alive.setdefault(step.target, _Panels(values)), False

    def _zeros(self, value: int, width: int) -> _Panels:
        shape, like = self._shape(value, width), self.runner.scale
        pushed_on = any(way is Way.PUSH and step.source == value for step, way in self.steps)
        if not pushed_on and value != self.program.result:
            return _Panels(like.new_zeros(shape))
        values = self.runner.zeroed.pop((get_ident(), shape), None)
        if any(other[0] != self.panels for _, other in list(self.runner.zeroed)):
            self.runner.release()
        marks = like.new_zeros(shape[:2], dtype=torch.int8)
        return _Panels(like.new_zeros(shape) if values is None else values, marks)

    def _shape(self, value: int, width: int) -> tuple[int, int, int]:
        """A push sums the hubs' later chunks in further nodes, which are zero between steps."""
        pushed = (s.matrix for s, way in self.steps if way is Way.PUSH and s.target == value)
        later = (len(hop.by_target.later_chunks) for hop in pushed if isinstance(hop, Hop))
        return self.panels, padded(width) + max(later, default=0), LANES
