"""An operator as a flat list of steps, with its diagonals folded into the hops."""

from collections import Counter
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from graphrec_torch.errors import InputError
from graphrec_torch.operators import Operator, Sparse
from graphrec_torch.operators.arithmetic import DiagonalMatrix, SparseMatrix

INPUT = 0
OUT_OF_RANGE = "The scores leave the range of float32. Scale the weights, or use smaller exponents."
NOT_A_NUMBER = (
    "The operator holds NaN, as a negative degree to a fractional power is. Keep learned edge "
    "weights positive, and take a signed matrix's degrees from A.abs()."
)
_LARGEST = 1e35  # of a scale: float32 ends at 3e38, and sums need some room


@dataclass(frozen=True, eq=False)
class SharesBy:
    """As a step's matrix, it turns the target into shares, by the totals that the source holds."""

    degrees: Tensor

    @property
    def shape(self) -> tuple[int, int]:
        return 1, len(self.degrees)


StepMatrix = Sparse | Tensor | SharesBy | None


@dataclass(frozen=True, eq=False)
class Step:
    """`values[target] += (scale * values[source]) @ matrix`, where None is the identity.

    A value is one intermediate `[user, node]` result, known by its number. It starts as zero.
    After a `last_use`, no step reads the source again, so its memory is free.
    """

    source: int
    target: int
    scale: Tensor
    matrix: StepMatrix
    last_use: bool

    @property
    def height(self) -> int:
        return len(self.scale)

    @property
    def width(self) -> int:
        return self.height if self.matrix is None else self.matrix.shape[1]


@dataclass(frozen=True, eq=False)
class Program:
    """The profiles are `values[INPUT]`, and the scores are `scale * values[result]`."""

    inputs: int
    steps: list[Step]
    result: int
    scale: Tensor

    @classmethod
    def of(cls, operator: Operator) -> "Program":
        recorder = _Recorder(operator.shape[0], operator.device)
        with torch.no_grad():
            return recorder.program(operator.walk(_Scaled(INPUT), recorder))

    def widths(self) -> set[int]:
        return {self.inputs, *(step.width for step in self.steps)}

    def is_linear(self) -> bool:
        return not any(isinstance(step.matrix, SharesBy) for step in self.steps)

    def last_matrix(self) -> StepMatrix:
        """That of the last step, if the step adds to the result."""
        return self.steps[-1].matrix if self.steps else None

    def most_alive(self) -> int:
        """The most values that exist at once."""
        alive, most = {INPUT}, 1
        for step in self.steps:
            alive.add(step.target)
            most = max(most, len(alive))
            alive -= {step.source} if step.last_use else set()
        return most


@dataclass(frozen=True, eq=False)
class _Scaled:
    """`coefficient * diagonal * values[value]`, with scalings that no step has applied yet."""

    value: int
    coefficient: float = 1.0
    diagonal: Tensor | None = None


_Term = tuple[_Scaled, StepMatrix]


def _is_low_rank(term: _Term) -> bool:
    return isinstance(matrix := term[1], Tensor) and 2 * matrix.shape[0] <= matrix.shape[1]


def _is_sum(terms: list[_Term]) -> bool:
    """Shares apply to all the terms before them, so none of those may move."""
    return not any(isinstance(matrix, SharesBy) for _, matrix in terms)


class _Recorder:
    """An `Arithmetic` for `Operator.walk` that writes down steps, and computes no scores.

    Scalings are only collected, in float64, until a hop or a sum needs the value.
    """

    def __init__(self, inputs: int, device: torch.device):
        self.device = device
        self.widths = [inputs]
        self.terms: list[list[_Term]] = [[]]  # each value is the sum of its terms
        self.factors: dict[DiagonalMatrix, float | Tensor] = {}

    def factor(self, diagonal: DiagonalMatrix) -> float | Tensor:
        if diagonal not in self.factors:
            self.factors[diagonal] = diagonal.factor(torch.float64)
        return self.factors[diagonal]

    def hop(self, x: _Scaled, matrix: SparseMatrix | Tensor) -> _Scaled:
        assert isinstance(matrix, Sparse | Tensor)
        moved = self._new(matrix.shape[1], [(replace(x, coefficient=1.0), matrix)])
        return replace(moved, coefficient=x.coefficient)

    dense = hop

    def scale(self, x: _Scaled, factor: float | Tensor) -> _Scaled:
        if isinstance(factor, Tensor) and factor.ndim:
            return replace(x, diagonal=factor if x.diagonal is None else x.diagonal * factor)
        return replace(x, coefficient=x.coefficient * float(factor))

    def add(self, x: _Scaled, y: _Scaled) -> _Scaled:
        if not (x.coefficient and y.coefficient):
            return x if x.coefficient else y
        return self._new(self.widths[x.value], [(x, None), (y, None)])

    def shares(self, x: _Scaled, total: _Scaled, degrees: Tensor) -> _Scaled:
        return self._new(self.widths[x.value], [(x, None), (total, SharesBy(degrees.float()))])

    def _new(self, width: int, terms: list[_Term]) -> _Scaled:
        self.widths.append(width)
        self.terms.append(terms)
        return _Scaled(len(self.terms) - 1)

    def program(self, result: _Scaled) -> Program:
        """The steps that lead to the result, with as few intermediate values as can be."""
        # Count each value's readers, from the result backwards. One with none is never computed.
        uses = Counter([result.value])
        for value in reversed(range(len(self.terms))):
            if uses[value]:
                uses.update(x.value for x, _ in self.terms[value])
        for value, terms in enumerate(self.terms):
            if uses[value]:
                terms[:] = [self._fused(term, uses) for term in terms]
                terms[:] = [part for term in terms for part in self._lifted(term, uses)]
        # The costliest term comes last, where a bound can skip most of it.
        if _is_sum(last := self.terms[result.value]):
            last.sort(key=lambda term: (term[1] is not None, _is_low_rank(term)))

        # A value is kept under its own number, or under that of a term which it is added to.
        steps, stored_in = [], {INPUT: INPUT}
        for value in [value for value in range(1, len(self.terms)) if uses[value]]:
            terms, stored_in[value] = self.terms[value], value
            for index, (x, matrix) in enumerate(terms):
                if matrix is None and x.diagonal is None and x.coefficient == uses[x.value] == 1:
                    stored_in[value] = stored_in[x.value]  # x has no other reader: add in place
                    del terms[index]
                    break
            for x, matrix in terms:
                uses[x.value] -= 1
                last_use = not uses[x.value]
                steps.append(
                    Step(stored_in[x.value], stored_in[value], self._scale(x), matrix, last_use)
                )
        return Program(self.widths[INPUT], steps, stored_in[result.value], self._scale(result))

    def _fused(self, term: _Term, uses: Counter[int]) -> _Term:
        """Let a hop that only a sum needs add straight into that sum."""
        x, matrix = term
        inner = self.terms[x.value]
        if matrix is not None or x.diagonal is not None or uses[x.value] > 1 or len(inner) != 1:
            return term
        uses[x.value] = 0
        source, matrix = inner[0]
        return replace(source, coefficient=x.coefficient * source.coefficient), matrix

    def _lifted(self, term: _Term, uses: Counter[int]) -> list[_Term]:
        """Move the low-rank products out of a sum that only this term needs."""
        x, matrix = term
        inner = self.terms[x.value]
        if matrix is not None or uses[x.value] > 1 or not _is_sum(inner):
            return [term]
        if not any(map(_is_low_rank, inner)):
            return [term]
        lifted: list[_Term] = []
        for source, dense in filter(_is_low_rank, inner):
            assert isinstance(dense, Tensor)
            dense = dense if x.diagonal is None else dense * x.diagonal.to(dense.dtype)
            lifted.append((replace(source, coefficient=source.coefficient * x.coefficient), dense))
        inner[:] = [each for each in inner if not _is_low_rank(each)]
        uses[x.value] = int(bool(inner))
        return [term, *lifted] if inner else lifted

    def _scale(self, x: _Scaled) -> Tensor:
        if x.diagonal is None:
            size = (self.widths[x.value],)
            return torch.full(size, x.coefficient, dtype=torch.float32, device=self.device)
        sizes = x.diagonal.abs()
        if not bool(((sizes <= _LARGEST) & (sizes >= 1 / _LARGEST) | (sizes == 0)).all()):
            raise InputError(NOT_A_NUMBER if sizes.isnan().any() else OUT_OF_RANGE)
        return (x.diagonal * x.coefficient).float()
