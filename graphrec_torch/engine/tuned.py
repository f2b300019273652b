"""What the CPU's and the GPU's tuned paths share."""

from functools import cached_property

from graphrec_torch.engine.numbering import Order, edge_count, number_layers
from graphrec_torch.engine.program import Program
from graphrec_torch.engine.seating import Seating


class TunedRunner:
    """A program, with the order of its nodes and of the users in its panels."""

    def __init__(self, program: Program, items: Order, threads: int):
        self.program, self.items, self.threads = program, items, threads
        self.edges = edge_count(program)

    def __reduce__(self) -> tuple[type, tuple[Program, Order, int]]:
        return type(self), (self.program, self.items, self.threads)  # a copy has its own panels

    @cached_property
    def orders(self) -> dict[int, Order]:
        return number_layers(self.program, self.items)

    @cached_property
    def seating(self) -> Seating:
        return Seating(self.program, self.orders[self.program.inputs])
