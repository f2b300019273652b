"""How one job will be run."""

from dataclasses import dataclass, field

from graphrec_torch.engine.forecast import HopForecast
from graphrec_torch.engine.memory import format_size
from graphrec_torch.engine.repeats import Repeats
from graphrec_torch.engine.runners.protocol import Schedule


@dataclass(frozen=True)
class Plan:
    """From the "user" side, each profile walks the graph. From the "item" side, the operator is
    first built as a dense matrix, by walking from each input node, and profiles multiply that.
    """

    kernels: str  # the name of the runner
    users: int
    side: str
    block_size: int  # users
    matrix_block_size: int  # rows of the item-side matrix that are built at a time
    threads: int
    memory: int  # the bytes that the job is expected to take, of the `budget`
    budget: int
    hops: tuple[HopForecast, ...]
    bound: float | None = None  # see `Schedule`
    repeats: Repeats | None = field(default=None, compare=False, repr=False)

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.threads, tuple(hop.way == "pull" for hop in self.hops), self.bound)

    def __str__(self) -> str:
        hops = "".join(f"\n  hop {number}: {hop}" for number, hop in enumerate(self.hops, 1))
        hops += "\n  the last hop is bounded" * (self.bound is not None)
        if self.repeats is not None:
            hops += f"\n  {len(self.repeats.firsts):,} lists are distinct, and each is ranked once"
        return (
            f"Plan: {self.kernels}, from the {self.side} side; {self.users:,} users in blocks of "
            f"{self.block_size:,} on {self.threads} CPU thread{'s' * (self.threads > 1)}; "
            f"{format_size(self.memory)} of a budget of {format_size(self.budget)}{hops}"
        )
