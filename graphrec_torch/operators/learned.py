"""An operator that owns its learnable parameters under their own names."""

from graphrec_torch.operators.algebra import Operator, Transpose
from graphrec_torch.operators.arithmetic import Arithmetic, Value
from graphrec_torch.operators.edges import Edges
from graphrec_torch.operators.scalar import Scalar


class Learned(Operator):
    """Wraps a formula, so that its parameters are `layer.beta`, `layer.user_item` and so on."""

    def __init__(self, operator: Operator, numbers: dict[str, Scalar], edges: dict[str, Edges]):
        super().__init__(*operator.shape, operator.anchor)
        self.operator, self.numbers, self.edge_sets = operator, tuple(numbers), tuple(edges)
        for name, number in numbers.items():
            number.hand_over("source", self, name)
        for name, edge_set in edges.items():
            edge_set.hand_over("weight", self, name)

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        return self.operator.walk(x, arithmetic)

    def transposed(self) -> Operator:
        return _LearnedTranspose(self)

    def over(self, edges: Edges) -> Operator:
        return self.operator.over(edges)

    def formula(self) -> str:
        numbers = [f"{name}={getattr(self, name).item():g}" for name in self.numbers]
        return ", ".join([self.operator.formula(), *numbers])


class _LearnedTranspose(Transpose):
    def __init__(self, original: Learned):
        super().__init__(original)
        self.operator = original.operator.T

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        return self.operator.walk(x, arithmetic)
