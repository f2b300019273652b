"""The one step that is not linear, and that the kernels can take all the same."""

from graphrec_torch.operators.algebra import Operator
from graphrec_torch.operators.arithmetic import Arithmetic, Value


class Shares(Operator):
    """Each positive entry over the smaller of its degree and the last entry, scaled to sum to 1.

    `degrees` is a diagonal over all entries but the last, which gets no share.
    """

    linear, has_steps = False, True

    def __init__(self, degrees: Operator):
        super().__init__(degrees.shape[0] + 1, degrees.shape[0] + 1, degrees.anchor)
        self.degrees = degrees

    def walk(self, x: Value, arithmetic: Arithmetic[Value]) -> Value:
        return arithmetic.shares(x, arithmetic.factor(self.degrees))  # type: ignore[arg-type]
