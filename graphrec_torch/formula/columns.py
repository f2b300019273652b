"""A fixed operator on many dense columns, as eigenvectors and a search's shared terms need."""

import functools
from collections.abc import Callable

import torch
from torch import Tensor

from graphrec_torch.engine.numbering import Numbering, layer_degrees
from graphrec_torch.engine.program import Program
from graphrec_torch.engine.runners.cpu import CpuRunner
from graphrec_torch.operators import Operator
from graphrec_torch.operators.arithmetic import Columns
from graphrec_torch.threads import thread_count

FEW_NODES = 1024  # up to here, laying the graph out for the CPU's kernels costs more than it saves


class _FixedColumns(Columns):
    """For many panels on one graph: works out each diagonal only once."""

    def __init__(self, dtype: torch.dtype):
        super().__init__(dtype)
        self.factor = functools.cache(self.factor)  # type: ignore[method-assign, assignment]


def column_map(operator: Operator, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """The function that applies the operator to each column of `[input, column]`."""
    if operator.device.type == "cpu" and dtype == torch.float32 and operator.shape[0] > FEW_NODES:
        program, threads = Program.of(operator), thread_count()
        order = Numbering(layer_degrees(program)[operator.shape[1]])
        return functools.partial(CpuRunner(program, order, threads).map_columns, threads=threads)
    arithmetic, panel = _FixedColumns(dtype), 256 if operator.device.type == "cuda" else 32

    def in_panels(columns: Tensor) -> Tensor:
        out = columns.new_empty(operator.shape[1], columns.shape[1])
        for source, target in zip(columns.split(panel, 1), out.split(panel, 1), strict=True):
            target.copy_(operator.walk(source.contiguous(), arithmetic))
        return out

    return in_panels


def applied(operator: Operator, columns: Tensor) -> Tensor:
    return column_map(operator, columns.dtype)(columns)
