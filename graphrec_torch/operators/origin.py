"""Notice when a tensor that was computed from parameters no longer follows them."""

from typing import Any

import torch
from torch import Tensor

from graphrec_torch.errors import InputError


class Origin:
    """A computed tensor, such as `1 - a`, is right until its parameters take a step.

    Their version counters miss a step through `.data`, and compiled code cannot read them. So the
    tensor also serves only one backward pass, as most computed tensors do.
    """

    def __init__(self, computed: Tensor | None = None):
        self.spent = False
        self.versions: list[tuple[Tensor, int]] = []
        if computed is not None and (node := computed.grad_fn) is not None:
            self.versions = [(leaf, leaf._version) for leaf in _leaves(node)]
            node.register_prehook(self._spend)

    def check(self) -> None:
        if (self.spent and torch.is_grad_enabled()) or (
            not torch.compiler.is_compiling()
            and any(leaf._version != version for leaf, version in self.versions)
        ):
            raise InputError(
                "This operator holds a tensor that was computed from a parameter, and would keep "
                "its first value for ever. Give the parameter itself, write 1 - a as "
                "1 - Scalar(a), or build the operator anew in each step."
            )

    def _spend(self, gradients: Any) -> None:
        self.spent = True

    def __reduce__(self) -> tuple[Any, ...]:
        return Origin, ()  # a pickled tensor is cut off from its parameters


def _leaves(node: Any) -> list[Tensor]:
    seen, waiting = {node}, [node]
    while waiting:
        found = {earlier for earlier, _ in waiting.pop().next_functions} - seen - {None}
        seen |= found
        waiting += found
    return [node.variable for node in seen if hasattr(node, "variable")]
