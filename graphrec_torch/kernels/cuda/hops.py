"""Hops on CUDA. Importing this module imports Triton.

Users are stored as panels, `[panel, node, lane]`: one panel fits the GPU's L2 cache, and a
node's lanes are one contiguous read. An argument that is None is compiled away. Triton reads the
annotation `int` as 32 bits and never None, so other numbers are annotated as tensors. The loops are
`while` loops for the interpreter's sake.
"""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from graphrec_torch.kernels.chunks import ChunkedCsr
from graphrec_torch.kernels.csr import Csr

LANES = 32  # one bit for each in an int32 of exclusions
ROWS = 32  # the targets that one program pulls, and so the items that share a maximum
ENTRY_EDGES = 128  # pushed at a time from one entry of a profile
NODE_EDGES = 32  # pushed at a time from all lanes of a node
PUSH_PROGRAMS = 4096  # they share a frontier whose length only the device knows
CLEARED_NODES = 128


@triton.jit
def pull_kernel(
    indptr: tl.tensor,
    indices: tl.tensor,
    weights: tl.tensor,
    order: tl.tensor,
    first_chunks: tl.tensor,
    x: tl.tensor,
    later_sums: tl.tensor,
    scale: tl.tensor,
    marks: tl.tensor,
    excluded: tl.tensor,
    maxima: tl.tensor,
    out: tl.tensor,
    rows: int,
    columns: tl.tensor,
    x_stride: tl.tensor,
    later_stride: tl.tensor,
    out_stride: tl.tensor,
    ADD: tl.constexpr,
    LANES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    """`out = scale * (matrix @ x + later chunks + out)`, for a group of rows of one panel.

    With `columns`, the tensors are `[node, column]`, and a panel is LANES of their columns.
    """
    # One axis, since a grid's second axis ends at 65,535.
    program, groups = tl.program_id(0), (rows + ROWS - 1) // ROWS
    panel, group = (program // groups).to(tl.int64), program % groups
    row = group * ROWS + tl.arange(0, ROWS)
    lane = tl.arange(0, LANES)[None, :]
    live = row < rows
    if order is not None:
        row = tl.load(order + row, live, 0)
    if marks is not None:
        live &= tl.load(marks + panel * (out_stride // LANES) + row, live, 0) != 0
    node_stride = LANES if columns is None else columns
    used = lane < LANES if columns is None else panel * LANES + lane < columns
    chunk = row if first_chunks is None else tl.load(first_chunks + row, live, 0)

    total = tl.zeros((ROWS, LANES), out.dtype.element_ty)
    if x is not None:
        start = tl.load(indptr + chunk, live, 0)
        length = tl.load(indptr + chunk + 1, live, 0) - start
        lanes, sources = x + panel * x_stride + lane, indices + start
        longest, done = tl.max(length), 0
        while done < longest:
            for ahead in tl.static_range(4):  # keeps four loads in flight
                real = done + ahead < length
                source = tl.load(sources + done + ahead, real, 0).to(tl.int64)
                mask = real[:, None] if columns is None else real[:, None] & used
                value = tl.load(lanes + source[:, None] * node_stride, mask, 0.0)
                if weights is not None:
                    value *= tl.load(weights + start + done + ahead, real, 0.0)[:, None]
                total += value
            done += 4
    if later_sums is not None:
        count = tl.load(first_chunks + row + 1, live, 0) - chunk - 1
        later = later_sums + panel * later_stride + lane
        first = (chunk - row).to(tl.int64)
        lost = tl.zeros_like(total)
        most, added = tl.max(count), 0
        while added < most:  # Kahan's sum
            mask = (added < count)[:, None] & used
            value = tl.load(later + (first + added)[:, None] * node_stride, mask, 0.0) + lost
            rounded = total + value
            lost = value - (rounded - total)
            lost = tl.where(tl.abs(lost) < 3e38, lost, 0.0)  # an overflow stays infinite
            total = rounded
            added += 1

    target = out + panel * out_stride + row.to(tl.int64)[:, None] * node_stride + lane
    if ADD:
        total += tl.load(target, live[:, None] & used, 0.0)
    if scale is not None:
        total *= tl.load(scale + row, live, 0.0)[:, None]
    if maxima is not None:
        bits = tl.load(excluded + panel * rows + row, live, 0)
        total = tl.where((total > 0) & ((bits[:, None] >> lane) & 1 == 0), total, 0.0)
        tl.store(maxima + (panel * LANES + tl.arange(0, LANES)) * groups + group, tl.max(total, 0))
    tl.store(target, total, live[:, None] & used)


@triton.jit
def _spread(
    value: tl.tensor,
    first: tl.tensor,
    stop: tl.tensor,
    indices: tl.tensor,
    weights: tl.tensor,
    target_scale: tl.tensor,
    lanes: tl.tensor,
    marks: tl.tensor,
    first_node: tl.tensor,
    LANES: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """Add `value`, a row of one or all lanes, to the targets of the edges `first` to `stop`."""
    while first < stop:
        edge = first + tl.arange(0, EDGES)
        real = edge < stop
        target = tl.load(indices + edge, real, 0)
        weight = real.to(tl.float32) if weights is None else tl.load(weights + edge, real, 0.0)
        if target_scale is not None:
            weight *= tl.load(target_scale + target, real, 0.0)
        share, node = weight[:, None] * value, first_node + target
        adding = real[:, None] & (share != 0)
        tl.atomic_add(lanes + node[:, None] * LANES, share, adding, sem="relaxed")
        if marks is not None:
            tl.store(marks + node, real.to(tl.int8), real)
        first += EDGES


@triton.jit
def push_entries_kernel(
    users: tl.tensor,
    nodes: tl.tensor,
    values: tl.tensor,
    indptr: tl.tensor,
    indices: tl.tensor,
    weights: tl.tensor,
    scale: tl.tensor,
    target_scale: tl.tensor,
    out: tl.tensor,
    marks: tl.tensor,
    out_nodes: tl.tensor,
    LANES: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """Push one entry of a sparse profile."""
    entry = tl.program_id(0)
    user, source = tl.load(users + entry).to(tl.int64), tl.load(nodes + entry)
    value = tl.full((1, 1), 1, tl.float32)
    if values is not None:
        value *= tl.load(values + entry)
    if scale is not None:
        value *= tl.load(scale + source)
    first, stop = tl.load(indptr + source), tl.load(indptr + source + 1)
    lane, first_node = out + user % LANES, user // LANES * out_nodes
    _spread(
        value, first, stop, indices, weights, target_scale, lane, marks, first_node, LANES, EDGES
    )


@triton.jit
def push_panels_kernel(
    frontier: tl.tensor,
    x: tl.tensor,
    x_nodes: tl.tensor,
    indptr: tl.tensor,
    indices: tl.tensor,
    weights: tl.tensor,
    scale: tl.tensor,
    target_scale: tl.tensor,
    out: tl.tensor,
    marks: tl.tensor,
    out_nodes: tl.tensor,
    LANES: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """Push all lanes of this program's share of `frontier`, which ends in -1s."""
    lane = tl.arange(0, LANES)[None, :]
    turn = tl.program_id(0).to(tl.int64)
    reached = tl.load(frontier + turn)
    while reached >= 0:
        source = reached % x_nodes
        value = tl.load(x + reached * LANES + lane) * tl.load(scale + source)
        first, stop = tl.load(indptr + source), tl.load(indptr + source + 1)
        stop = tl.where(tl.max(tl.abs(value)) > 0, stop, first)
        first_node = reached // x_nodes * out_nodes
        _spread(
            value, first, stop, indices, weights, target_scale, out + lane, marks, first_node,
            LANES, EDGES,
        )  # fmt: skip
        turn += tl.num_programs(0)
        reached = tl.load(frontier + turn)


@triton.jit
def clear_kernel(
    x: tl.tensor, marks: tl.tensor, count: tl.tensor, LANES: tl.constexpr, NODES: tl.constexpr
) -> None:
    node = tl.program_id(0).to(tl.int64) * NODES + tl.arange(0, NODES)
    marked = tl.load(marks + node, node < count, 0) != 0
    lanes = x + node[:, None] * LANES + tl.arange(0, LANES)[None, :]
    tl.store(lanes, tl.zeros((NODES, LANES), tl.float32), marked[:, None])


@triton.jit
def exclude_kernel(
    indptr: tl.tensor,
    items: tl.tensor,
    positions: tl.tensor,
    order: tl.tensor,
    bits: tl.tensor,
    rows: int,
    LANES: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    """Set one lane's bit on each of its user's excluded items."""
    lane = tl.program_id(0)
    user = lane if order is None else tl.load(order + lane)
    bits += (lane // LANES).to(tl.int64) * rows
    first, stop = tl.load(indptr + user), tl.load(indptr + user + 1)
    while first < stop:
        entry = first + tl.arange(0, EDGES)
        real = entry < stop
        row = tl.load(positions + tl.load(items + entry, real, 0), real, 0)
        tl.atomic_or(bits + row, real.to(tl.int32) << lane % LANES, real, sem="relaxed")
        first += EDGES


class Ranking(NamedTuple):
    """Makes a pull zero what is excluded or not positive, and keep each group's maximum."""

    excluded: Tensor  # [panel, row], a bit for each lane
    maxima: Tensor  # [panel, lane, group]


def _launch(kernel: Any, programs: int, like: Tensor, *arguments: Any) -> None:
    """Triton launches on the current device, wherever the tensors are."""
    if programs:
        with torch.cuda.device(like.device if like.is_cuda else -1):
            kernel[(programs,)](*arguments)


def _pull(
    out: Tensor,
    rows: int,
    matrix: ChunkedCsr | None = None,
    weights: Tensor | None = None,
    x: Tensor | None = None,
    *,
    order: Tensor | None = None,
    first_chunks: Tensor | None = None,
    later_sums: Tensor | None = None,
    scale: Tensor | None = None,
    marks: Tensor | None = None,
    ranking: Ranking | None = None,
    add: bool = False,
) -> None:
    columns = out.shape[1] if out.ndim == 2 else None
    panels = len(out) if columns is None else triton.cdiv(columns, LANES)
    strides = (0 if t is None else LANES if columns else t.stride(0) for t in (x, later_sums, out))
    _launch(
        pull_kernel, triton.cdiv(rows, ROWS) * panels, out,
        *((matrix.chunk_indptr, matrix.indices) if matrix else (None, None)), weights, order,
        first_chunks, x, later_sums, scale, marks, *(ranking or (None, None)), out,
        rows, columns, *strides, add, LANES, ROWS,
    )  # fmt: skip


def pull(
    matrix: ChunkedCsr, weights: Tensor | None, x: Tensor, out: Tensor, **options: Any
) -> None:
    """Write `matrix @ x` to `out`. Both are panels, or contiguous `[node, column]` matrices.

    The options are `order`, in which to take the rows; `add`, to keep what `out` holds; `scale`,
    for each row's total; and `ranking`.
    """
    if later := len(matrix.later_chunks):
        sums = x.new_empty(*x.shape[:-2], later, x.shape[-1])
        _pull(sums, later, matrix, weights, x, first_chunks=matrix.later_chunks)
        options |= {"first_chunks": matrix.first_chunks, "later_sums": sums}
    _pull(out, len(matrix.indptr) - 1, matrix, weights, x, **options)


def join_chunks(matrix: ChunkedCsr, panels: Tensor, later_sums: Tensor) -> None:
    """Add the sums of the hubs' later chunks, which a push keeps apart, to the hubs."""
    options = {"order": matrix.hubs, "first_chunks": matrix.first_chunks, "later_sums": later_sums}
    _pull(panels, len(matrix.hubs), add=True, **options)  # type: ignore[arg-type]


def rank(panels: Tensor, marks: Tensor | None, scale: Tensor, ranking: Ranking) -> None:
    """Scale and rank finished scores in place, for a walk that does not end in a pull."""
    _pull(panels, len(scale), scale=scale, marks=marks, ranking=ranking, add=True)


def push_entries(
    entries: tuple[Tensor, Tensor, Tensor | None],
    matrix: Csr,
    scales: tuple[Tensor | None, Tensor | None],
    out: Tensor,
    marks: Tensor | None,
) -> None:
    """Add `entries @ matrix` to the panels `out`, and mark the targets.

    The entries are lanes (counted through the panels), nodes and values. `scales` are the
    sources' and the targets'.
    """
    _launch(
        push_entries_kernel, len(entries[0]), out, *entries, matrix.indptr, matrix.indices,
        matrix.values, *scales, out, marks, out.shape[1], LANES, ENTRY_EDGES,
    )  # fmt: skip


def push_panels(
    x: Tensor,
    x_marks: Tensor,
    matrix: Csr,
    scales: tuple[Tensor | None, Tensor | None],
    out: Tensor,
    marks: Tensor | None,
) -> None:
    """As `push_entries`, from the marked nodes of the panels x."""
    programs = min(triton.cdiv(x_marks.numel(), ROWS), PUSH_PROGRAMS)
    frontier = x_marks.view(-1).nonzero_static(size=x_marks.numel() + programs)
    _launch(
        push_panels_kernel, programs, out, frontier, x, x.shape[1], matrix.indptr, matrix.indices,
        matrix.values, *scales, out, marks, out.shape[1], LANES, NODE_EDGES,
    )  # fmt: skip


def clear(panels: Tensor, marks: Tensor) -> None:
    """Zero the marked nodes."""
    count = marks.numel()
    programs = triton.cdiv(count, CLEARED_NODES)
    _launch(clear_kernel, programs, panels, panels, marks, count, LANES, CLEARED_NODES)


def exclusion_bits(excluded: Csr, order: Tensor | None, positions: Tensor, rows: int) -> Tensor:
    """`[panel, row]` bits, where lane n has user `order[n]`, and item i is row `positions[i]`."""
    bits = excluded.indptr.new_zeros(triton.cdiv(len(excluded), LANES), rows)
    _launch(
        exclude_kernel, len(excluded) if len(excluded.indices) else 0, bits,
        excluded.indptr, excluded.indices, positions, order, bits, rows, LANES, ENTRY_EDGES,
    )  # fmt: skip
    return bits
