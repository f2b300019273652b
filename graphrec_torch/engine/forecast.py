"""What a walk will cost, from degree sums, before anything runs."""

from typing import NamedTuple

import torch
from torch import Tensor

from graphrec_torch.engine.program import INPUT, Program
from graphrec_torch.kernels.hop import hop
from graphrec_torch.operators import Sparse


class HopForecast(NamedTuple):
    edges: int
    share: float  # of the edges, that one panel's frontier touches
    way: str  # "push" or "pull", whichever costs less

    def __str__(self) -> str:
        return f"{self.way} {self.share:.1%} of {self.edges:,} edges"


class Forecast(NamedTuple):
    """The cost of one panel of users, in reads and writes of one node's lanes."""

    cost: float
    hops: tuple[HopForecast, ...]


def forecast(program: Program, frequencies: Tensor, lanes: int, push_cost: int) -> Forecast:
    """Follow the chance that a panel reaches each node, as if paths were independent.

    `frequencies` is the share of the profiles that hold each input node. Real paths overlap, so
    this errs high. A GPU pushes or pulls as forecast, and a CPU as each panel's frontier says.
    """
    # For each value of the program, the chance that each of its nodes is in the frontier.
    reach = {INPUT: 1 - (1 - frequencies) ** lanes}
    cost, matrices, pushed = frequencies.new_zeros(()), [], []
    for step in program.steps:
        source = target = reach[step.source]
        cost += source.sum() * (1 + step.width / 2 if isinstance(step.matrix, Tensor) else 1)
        if isinstance(matrix := step.matrix, Sparse):
            matrices.append(matrix)
            # The expected number of edges that leave the frontier.
            pushed.append(source @ matrix.counts().float())
            # A target is missed if all its sources are: 1 - prod(1 - p), as a sum of logarithms.
            missed = torch.log1p(-source.clamp(max=0.999))[:, None]
            target = -hop(missed, None, matrix.edges.index, matrix.flipped, False)[:, 0].expm1()
        elif isinstance(matrix, Tensor):
            target = source.new_ones(step.width)
        elif matrix is not None:  # shares, which change the target in place
            target = reach[step.target]
        reach[step.target] = torch.maximum(target, reach.get(step.target, target))

    # One transfer, so that a GPU is waited for once.
    total, *touched = torch.stack([cost + reach[program.result].sum(), *pushed]).tolist()
    hops = []
    for matrix, edges in zip(matrices, touched, strict=True):
        costs = {"push": push_cost * edges, "pull": matrix.edges.count + sum(matrix.shape)}
        way = min(costs, key=costs.__getitem__)
        hops.append(HopForecast(matrix.edges.count, edges / max(matrix.edges.count, 1), way))
        total += costs[way]
    return Forecast(total, tuple(hops))
