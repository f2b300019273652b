"""Hops on CUDA. Importing this module imports Triton.

Users are stored as panels, `[panel, node, lane]`: one panel fits the GPU's L2 cache, and a
node's lanes are one contiguous read. The loops are `while` loops for the interpreter's sake.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

LANES = 32
ROWS = 32  # targets that one program pulls
EDGES = 32  # edges that one program pushes at a time


@triton.jit
def pull_kernel(
    starts: tl.tensor,
    sources: tl.tensor,
    weights: tl.tensor,
    scale: tl.tensor,
    x: tl.tensor,
    out: tl.tensor,
    rows: int,
    columns: int,
    x_panel_stride: int,
    out_panel_stride: int,
    node_stride: int,
    WEIGHTED: tl.constexpr,
    SCALED: tl.constexpr,
    ADD: tl.constexpr,
    LANES: tl.constexpr,
    ROWS: tl.constexpr,
) -> None:
    # One axis, since a grid's second axis ends at 65,535.
    program, groups = tl.program_id(0).to(tl.int64), (rows + ROWS - 1) // ROWS
    panel = program // groups
    row = program % groups * ROWS + tl.arange(0, ROWS)
    lane = tl.arange(0, LANES)[None, :]
    used = panel * LANES + lane < columns
    start = tl.load(starts + row, row < rows, 0)
    degree = tl.load(starts + row + 1, row < rows, 0) - start
    lines = x + panel * x_panel_stride + lane
    total = tl.zeros((ROWS, LANES), out.dtype.element_ty)
    longest, done = tl.max(degree), 0
    while done < longest:
        for ahead in tl.static_range(4):  # keeps four loads in flight
            real = done + ahead < degree
            source = tl.load(sources + start + done + ahead, real, 0).to(tl.int64)
            value = tl.load(lines + source[:, None] * node_stride, real[:, None] & used, 0.0)
            if SCALED:
                value *= tl.load(scale + source, real, 0.0)[:, None]
            if WEIGHTED:
                value *= tl.load(weights + start + done + ahead, real, 0.0)[:, None]
            total += value
        done += 4
    place = out + panel * out_panel_stride + row[:, None] * node_stride + lane
    inside = (row < rows)[:, None] & used
    if ADD:
        total += tl.load(place, inside, 0.0)
    tl.store(place, total, inside)


@triton.jit
def push_kernel(
    starts: tl.tensor,
    targets: tl.tensor,
    weights: tl.tensor,
    scale: tl.tensor,
    frontier: tl.tensor,
    x: tl.tensor,
    out: tl.tensor,
    marks: tl.tensor,
    x_nodes: int,
    out_nodes: int,
    WEIGHTED: tl.constexpr,
    LANES: tl.constexpr,
    EDGES: tl.constexpr,
) -> None:
    line = tl.load(frontier + tl.program_id(0))
    source, base = line % x_nodes, line // x_nodes * out_nodes
    lane = tl.arange(0, LANES)[None, :]
    value = tl.load(x + line * LANES + lane) * tl.load(scale + source)
    first, stop = tl.load(starts + source), tl.load(starts + source + 1)
    while first < stop:
        edge = first + tl.arange(0, EDGES)
        real = edge < stop
        target = base + tl.load(targets + edge, real, 0)
        weight = tl.load(weights + edge, real, 0.0) if WEIGHTED else real.to(tl.float32)
        share = weight[:, None] * value
        tl.atomic_add(out + target[:, None] * LANES + lane, share, share != 0, sem="relaxed")
        tl.store(marks + target, real.to(tl.int8), real)
        first += EDGES


def _on_device_of(x: Tensor) -> torch.cuda.device:
    """Triton launches on the current device, wherever the tensors are."""
    return torch.cuda.device(x.device if x.is_cuda else -1)


def pull_columns(starts: Tensor, sources: Tensor, weights: Tensor | None, x: Tensor) -> Tensor:
    """The CSR matrix times the contiguous `[node, column]` matrix x."""
    rows, columns = len(starts) - 1, x.shape[1]
    out = x.new_empty(rows, columns)
    sizes = rows, columns, LANES, LANES, columns
    with _on_device_of(x):
        pull_kernel[(triton.cdiv(rows, ROWS) * triton.cdiv(columns, LANES),)](
            starts, sources, weights, None, x, out, *sizes,
            weights is not None, False, False, LANES, ROWS,
        )  # fmt: skip
    return out


def pull_panels(
    matrix: tuple[Tensor, Tensor, Tensor | None], scale: Tensor, x: Tensor, out: Tensor, add: bool
) -> None:
    """Sum the scaled panels x over each target's sources, into or onto `out`."""
    rows, weighted = len(matrix[0]) - 1, matrix[2] is not None
    sizes = rows, len(x) * LANES, x.stride(0), out.stride(0), LANES
    with _on_device_of(x):
        pull_kernel[(triton.cdiv(rows, ROWS) * len(x),)](
            *matrix, scale, x, out, *sizes, weighted, True, add, LANES, ROWS
        )


def push_panels(
    matrix: tuple[Tensor, Tensor, Tensor | None],
    scale: Tensor,
    frontier: Tensor,
    x: Tensor,
    out: Tensor,
    marks: Tensor,
) -> None:
    """Add the scaled lines of x that `frontier` names to their targets, and mark those."""
    with _on_device_of(x):
        push_kernel[(len(frontier),)](
            *matrix, scale, frontier, x, out, marks, x.shape[1], out.shape[1],
            matrix[2] is not None, LANES, EDGES,
        )  # fmt: skip
