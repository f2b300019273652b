"""A program as the flat arrays that the Numba kernels take. They are built once."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.engine.numbering import Numbering, distinct_matrices, edge_count, matrix_key
from graphrec_torch.engine.program import INPUT, Program, SharesBy
from graphrec_torch.kernels.cpu.code import DENSE, HOP, SHARES, STEP, Code
from graphrec_torch.kernels.cpu.hop_arrays import HopArrays, lay_out
from graphrec_torch.kernels.cpu.hops import DENSE_COLUMNS, SPARE
from graphrec_torch.operators import Sparse
from graphrec_torch.threads import in_threads

Layouts = dict[tuple[int, bool], HopArrays]  # by `matrix_key`


class _Pools:
    """Collects the code's arrays into one of integers and one of floats."""

    def __init__(self) -> None:
        self.parts: dict[str, list[np.ndarray]] = {
            "i": [np.empty(0, np.int32)],
            "f": [np.empty(0, np.float32)],
        }
        self.sizes = {"i": 0, "f": 0}

    def add(self, array: np.ndarray) -> tuple[int, int]:
        """Append the array to the pool of its kind, and return its start and stop there."""
        kind = array.dtype.kind
        self.parts[kind].append(array.ravel())
        self.sizes[kind] += array.size
        return self.sizes[kind] - array.size, self.sizes[kind]


def assemble(program: Program, orders: dict[int, Numbering], hops: Layouts) -> Code:
    pools = _Pools()
    bounds = {
        key: {name: pools.add(array) for name, array in layout._asdict().items()}
        for key, layout in hops.items()
    }
    steps = np.zeros(len(program.steps), STEP)
    panels = {INPUT: 0}  # which of the workspace's panels holds each live value
    for record, step in zip(steps, program.steps, strict=True):
        sources, targets = orders[step.height], orders[step.width]
        # A step copies out its source first, so on a last use the target can take its panel.
        record["source"] = panels.pop(step.source) if step.last_use else panels[step.source]
        free = min(set(range(len(panels) + 1)) - set(panels.values()))
        record["target"] = panels.setdefault(step.target, free)
        record["last_use"], record["height"] = step.last_use, step.height
        record["width"], record["scale"] = step.width, pools.add(step.scale[sources.nodes].numpy())
        if isinstance(step.matrix, Sparse):
            record["kind"] = HOP
            for name, span in bounds[matrix_key(step.matrix)].items():
                record[name] = span
        elif isinstance(step.matrix, SharesBy):
            degrees = step.matrix.degrees[targets.nodes]
            record["kind"], record["dense"] = SHARES, pools.add(degrees.numpy())
        elif step.matrix is not None:
            strips = _strips(step.matrix.detach(), sources.nodes, targets.nodes)
            record["kind"], record["dense"] = DENSE, pools.add(strips.numpy())
    items = orders[len(program.scale)]
    pools.add(np.zeros(SPARE, np.int32))
    integers, floats = np.concatenate(pools.parts["i"]), np.concatenate(pools.parts["f"])
    numbering = (
        orders[program.inputs].positions.numpy(),
        items.positions.numpy(),
        items.nodes.numpy(),
    )
    return Code(steps, integers, floats, *numbering, panels[program.result])


def hop_layouts(program: Program, orders: dict[int, Numbering], threads: int) -> Layouts:
    def one(matrix: Sparse) -> HopArrays:
        sources, targets = (orders[size] for size in matrix.shape)
        numbering = sources.nodes, targets.positions, matrix.counts(incoming=True)[targets.nodes]
        return lay_out(matrix.rows().arrays(), *(part.numpy() for part in numbering))

    matrices = distinct_matrices(program)
    threads = threads if edge_count(program) > 100_000 else 1
    return dict(zip(matrices, in_threads(one, list(matrices.values()), threads), strict=True))


def _strips(matrix: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """The reordered matrix as `[strip, row, DENSE_COLUMNS]`, without a second copy on the way."""
    padding = -len(columns) % DENSE_COLUMNS
    shape = (len(columns) + padding) // DENSE_COLUMNS, len(rows), DENSE_COLUMNS
    strips, at_once = matrix.new_empty(shape, dtype=torch.float32), len(rows) // 8 + 1
    for some, out in zip(rows.split(at_once), strips.split(at_once, 1), strict=True):
        block = F.pad(matrix[some][:, columns], (0, padding))
        out.copy_(block.unflatten(1, (shape[0], DENSE_COLUMNS)).swapaxes(0, 1))
    return strips
