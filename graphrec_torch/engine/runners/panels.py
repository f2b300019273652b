"""What the CPU's and the GPU's runners share.

Both walk a panel of users together: a node holds one score for each, in the lanes of one vector.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from graphrec_torch.engine.numbering import Numbering, distinct_matrices, edge_count, number_layers
from graphrec_torch.engine.program import Program
from graphrec_torch.engine.runners.user_order import UserOrder

Made = TypeVar("Made")


class LastLayout:
    """What the last program's matrices were laid out as. A search's trials differ only in scales.

    The engines that share one must have the same order of items.
    """

    def __init__(self) -> None:
        self._last: tuple[object, dict[str, Any]] = None, {}  # one value, so threads see it whole

    def of(self, program: Program) -> dict[str, Any]:
        matrices = [(one.edges, one.flipped) for one in distinct_matrices(program).values()]
        key, (last_key, made) = (matrices, program.inputs, program.widths()), self._last
        if key != last_key:
            self._last = key, (made := {})
        return made


class PanelRunner:
    """A program, with the order of its nodes and of the users in its panels."""

    def __init__(
        self, program: Program, items: Numbering, threads: int, last: LastLayout | None = None
    ):
        self.program, self.items, self.threads = program, items, threads
        self.edges, self._made = edge_count(program), last.of(program) if last else None

    def __reduce__(self) -> tuple[type, tuple[Program, Numbering, int]]:
        return type(self), (self.program, self.items, self.threads)  # a copy has its own panels

    def laid_out(self, name: str, make: Callable[[], Made]) -> Made:
        """Something that depends on the program's matrices alone."""
        if self._made is None:
            return make()
        if name not in self._made:
            self._made[name] = make()
        return self._made[name]

    @cached_property
    def orders(self) -> dict[int, Numbering]:
        return self.laid_out("orders", lambda: number_layers(self.program, self.items))

    @cached_property
    def user_order(self) -> UserOrder:
        inputs = self.orders[self.program.inputs]
        return self.laid_out("users", lambda: UserOrder(self.program, inputs))
