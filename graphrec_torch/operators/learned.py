"""An operator that owns its learnable parameters under their own names."""

from collections.abc import Mapping

from torch import nn

from graphrec_torch.operators.algebra import Operator
from graphrec_torch.operators.arithmetic import Arithmetic, Value


class Learned(Operator):
    """Wraps a formula, so that its parameters are `layer.beta`, `layer.user_item` and so on."""

    def __init__(self, operator: Operator, parameters: Mapping[str, nn.Parameter]):
        super().__init__(*operator.shape, operator.anchor)
        for name, parameter in parameters.items():
            self.register_parameter(name, parameter)
        self.operator = operator

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        return self.operator.walk(x, arithmetic)

    def transposed(self) -> Operator:
        return Learned(self.operator.T, dict(self.named_parameters(recurse=False)))

    def formula(self) -> str:
        numbers = [
            f"{name}={parameter.item():g}"
            for name, parameter in self.named_parameters(recurse=False)
            if not parameter.ndim
        ]
        return ", ".join([self.operator.formula(), *numbers])
