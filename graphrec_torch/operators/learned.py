"""An operator that owns its learnable parameters under their own names."""

from typing import Any

from graphrec_torch.operators.algebra import Operator
from graphrec_torch.operators.arithmetic import Arithmetic, Value


class Learned(Operator):
    """Wraps a formula, so that its parameters are `layer.beta`, `layer.user_item` and so on."""

    def __init__(self, operator: Operator, parameters: dict[str, Any]):
        super().__init__(*operator.shape, operator.anchor)
        self._parameters = parameters  # the very dictionary that the formula's parts look into
        self.operator = operator

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        return self.operator.walk(x, arithmetic)

    def transposed(self) -> Operator:
        return Learned(self.operator.T, self._parameters)

    def formula(self) -> str:
        numbers = [
            f"{name}={parameter.item():g}"
            for name, parameter in self.named_parameters(recurse=False)
            if not parameter.ndim
        ]
        return ", ".join([self.operator.formula(), *numbers])
