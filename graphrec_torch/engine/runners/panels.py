"""What the CPU's and the GPU's runners share.

Both walk a panel of users together: a node holds one score for each, in the lanes of one vector.
"""

from functools import cached_property

from graphrec_torch.engine.numbering import Numbering, edge_count, number_layers
from graphrec_torch.engine.program import Program
from graphrec_torch.engine.runners.user_order import UserOrder


class PanelRunner:
    """A program, with the order of its nodes and of the users in its panels."""

    def __init__(self, program: Program, items: Numbering, threads: int):
        self.program, self.items, self.threads = program, items, threads
        self.edges = edge_count(program)

    def __reduce__(self) -> tuple[type, tuple[Program, Numbering, int]]:
        return type(self), (self.program, self.items, self.threads)  # a copy has its own panels

    @cached_property
    def orders(self) -> dict[int, Numbering]:
        return number_layers(self.program, self.items)

    @cached_property
    def user_order(self) -> UserOrder:
        return UserOrder(self.program, self.orders[self.program.inputs])
