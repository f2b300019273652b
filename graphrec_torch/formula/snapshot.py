"""A linear operator's values at one moment, as plain arrays that can be saved without its code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from graphrec_torch.engine.program import INPUT, Program
from graphrec_torch.errors import InputError
from graphrec_torch.operators import Dense, Diagonal, Operator, Sparse
from graphrec_torch.operators.arithmetic import Arithmetic, Value


class SavedStep(NamedTuple):
    """A step of the engine's `Program`, which names its matrix. None is the identity."""

    source: int
    target: int
    matrix: str | None
    transposed: bool


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The engine's program for an operator. The arrays are copies, on the CPU:

    scale/N, scale/result                 the diagonal before step N, and the one after the last
    NAME                                  a dense matrix
    NAME.indices, NAME.shape, NAME.values a sparse one, without values if they are all 1
    """

    steps: Sequence[SavedStep]
    result: int
    arrays: dict[str, Tensor]

    @classmethod
    def of(cls, operator: Operator) -> Self:
        program, steps = Program.of(operator), []
        arrays, names = {"scale/result": program.scale}, dict[object, str]()
        for number, step in enumerate(program.steps):
            arrays[f"scale/{number}"], name, transposed = step.scale, None, False
            if isinstance(matrix := step.matrix, Sparse):
                name, transposed = names.get(matrix.edges), matrix.flipped
                if name is None:
                    name = names[matrix.edges] = f"matrix/{number}"
                    arrays |= _sparse_arrays(name, matrix.T if transposed else matrix)
            elif isinstance(matrix, Tensor):
                same_memory = matrix.data_ptr(), matrix.shape, matrix.stride()
                name = names.setdefault(same_memory, f"matrix/{number}")
                arrays[name] = matrix
            steps.append(SavedStep(step.source, step.target, name, transposed))
        return cls(steps, program.result, {name: copied(array) for name, array in arrays.items()})

    def operator(self, device: torch.device) -> Operator:
        """The arrays may be from a file, so every shape and index is checked."""
        names = {step.matrix for step in self.steps if step.matrix}
        matrices, maps = {name: self._matrix(name, device) for name in names}, []
        for number, step in enumerate(self.steps):
            one: Operator = Diagonal(self.arrays[f"scale/{number}"].to(device))
            if step.matrix:
                one @= matrices[step.matrix].T if step.transposed else matrices[step.matrix]
            maps.append(one)
        scale = Diagonal(self.arrays["scale/result"].to(device))
        ends = [(step.source, step.target) for step in self.steps]
        return _Steps(maps, ends, INPUT, self.result) @ scale if maps else scale

    def output_vectors(self) -> Tensor | None:
        """A vector for each output, if the operator ends by taking inner products with them."""
        match [step.matrix for step in self.steps if step.target == self.result]:
            case [str(name)] if name in self.arrays:
                return (self.arrays[name] * self.arrays["scale/result"]).T
        return None

    def _matrix(self, name: str, device: torch.device) -> Operator:
        if name in self.arrays:
            return Dense(self.arrays[name].to(device))
        height, width = self.arrays[f"{name}.shape"].tolist()
        entries = self.arrays[f"{name}.indices"].to(device), self.arrays.get(f"{name}.values")
        return Sparse(entries, shape=(height, width))


def copied(array: Tensor) -> Tensor:
    """A contiguous copy on the CPU. Floats become float32, as the engine's scores are."""
    dtype = torch.float32 if array.is_floating_point() else array.dtype
    copy = array.detach().to("cpu", dtype, copy=True, memory_format=torch.contiguous_format)
    if copy.numel() and not torch.stack(copy.aminmax()).isfinite().all():
        raise InputError("The operator holds NaN or infinity. Check that its training converged.")
    return copy


def _sparse_arrays(name: str, matrix: Sparse) -> dict[str, Tensor]:
    arrays = {"indices": matrix.indices().int(), "shape": torch.tensor(matrix.shape)}
    if (weights := matrix.weights) is not None:
        arrays["values"] = weights
    return {f"{name}.{part}": array for part, array in arrays.items()}


class _Steps(Operator):
    """`values[target] += map(values[source])` for each map in turn, from `first` to `last`."""

    def __init__(
        self, maps: Sequence[Operator], ends: Sequence[tuple[int, int]], first: int, last: int
    ):
        widths = {first: maps[0].shape[0]}
        for one, (source, target) in zip(maps, ends, strict=True):
            if one.shape != (widths[source], widths.setdefault(target, one.shape[1])):
                raise ValueError("The steps' shapes do not fit each other.")
        super().__init__(widths[first], widths[last], maps[0].anchor)
        self.maps, self.ends, self.first, self.last = list(maps), ends, first, last
        self.parts = nn.ModuleList(maps)

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        values = {self.first: x}
        last_read = {source: number for number, (source, _) in enumerate(self.ends)}
        for number, (one, (source, target)) in enumerate(zip(self.maps, self.ends, strict=True)):
            moved = one.walk(values[source], arithmetic)
            values[target] = arithmetic.add(values[target], moved) if target in values else moved
            if last_read[source] == number and source != self.last:
                del values[source]
        return values[self.last]

    def transposed(self) -> Operator:
        """The steps backwards, as a gradient takes them."""
        ends = [(target, source) for source, target in reversed(self.ends)]
        return _Steps([one.T for one in reversed(self.maps)], ends, self.last, self.first)
