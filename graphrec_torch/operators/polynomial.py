"""Polynomials of a square operator, applied without building its powers."""

from collections.abc import Sequence

from torch import Tensor, nn

from graphrec_torch.operators.algebra import Identity, Operator
from graphrec_torch.operators.arithmetic import Arithmetic, Value
from graphrec_torch.operators.edges import Edges
from graphrec_torch.operators.scalar import Number, as_numbers


class Polynomial(Operator):
    """`c[0] I + c[1] A + c[2] A² + ...`. A term that is a constant zero costs nothing."""

    def __init__(self, operator: Operator, coefficients: Sequence[Number | Tensor] | Tensor):
        size = operator.shape[0]
        if operator.shape[1] != size:
            raise ValueError(f"A polynomial needs a square operator, not {operator.shape}.")
        super().__init__(size, size, operator.anchor)
        numbers = as_numbers(coefficients) or [0.0]
        while len(numbers) > 1 and numbers[-1] == 0:
            numbers.pop()
        self.operator = operator
        self.terms = nn.ModuleList([Identity(size, self.anchor, number) for number in numbers])

    def coefficients(self) -> list[Number]:
        return [term.times for term in self.terms if isinstance(term, Identity)]

    def basis(self, x: Value, arithmetic: Arithmetic[Value], before: Value | None) -> Value:
        """The next basis polynomial on the input, from the last two."""
        return self.operator.walk(x, arithmetic)

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        total: Value | None = None
        before: Value | None = None
        for power, term in enumerate(self.terms):
            assert isinstance(term, Identity)
            if power:
                before, x = x, self.basis(x, arithmetic, before)
            constant = isinstance(term.times, float)
            if constant and term.times == 0 and len(self.terms) > 1:
                continue
            scaled = x if constant and term.times == 1 else term.walk(x, arithmetic)
            total = scaled if total is None else arithmetic.add(total, scaled)
        assert total is not None
        return total

    def transposed(self) -> Operator:
        return type(self)(self.operator.T, self.coefficients())

    def over(self, edges: Edges) -> Operator:
        return type(self)(self.operator.over(edges), self.coefficients())

    def formula(self) -> str:
        numbers = ", ".join(f"{number:g}" for number in self.coefficients())
        return f"{type(self).__name__}[{numbers}]({self.operator.formula()})"


class Chebyshev(Polynomial):
    """`c[0] T₀(A) + c[1] T₁(A) + ...`, which is stable when A's spectrum lies in [-1, 1]."""

    def basis(self, x: Value, arithmetic: Arithmetic[Value], before: Value | None) -> Value:
        moved = self.operator.walk(x, arithmetic)
        if before is None:
            return moved
        return arithmetic.add(arithmetic.scale(moved, 2.0), arithmetic.scale(before, -1.0))
