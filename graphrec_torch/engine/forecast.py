"""What a walk will cost, from degree sums, before anything runs."""

from typing import NamedTuple

import torch
from torch import Tensor

from graphrec_torch.engine.program import INPUT, Program
from graphrec_torch.engine.runner import Runner
from graphrec_torch.kernels.hop import hop
from graphrec_torch.operators import Sparse


class HopForecast(NamedTuple):
    edges: int
    share: float  # of the edges, that one panel's frontier touches
    way: str

    def __str__(self) -> str:
        return f"{self.way} {self.share:.1%} of {self.edges:,} edges"


class Forecast(NamedTuple):
    """The cost of one panel of users, in lines of scores read or written."""

    cost: float
    hops: tuple[HopForecast, ...]


def forecast(program: Program, frequencies: Tensor, runner: Runner) -> Forecast:
    """Follow the chance that a panel reaches each node, as if paths were independent.

    `frequencies` is the share of the profiles that hold each input node. Real paths overlap, so
    this errs high. The kernels choose push or pull again for each panel, from its true frontier.
    """
    reach = {INPUT: 1 - (1 - frequencies) ** runner.lanes}
    cost, hops = 0.0, []
    for step in program.steps:
        source = target = reach[step.source]
        cost += float(source.sum())
        if isinstance(matrix := step.matrix, Sparse):
            edges, pushed = len(matrix.edges.columns), float(source @ matrix.counts().float())
            costs = {"push": runner.push_cost * pushed, "pull": edges + step.height + step.width}
            way = min(costs, key=costs.__getitem__)
            hops.append(HopForecast(edges, pushed / max(edges, 1), way))
            cost += costs[way]
            missed = torch.log1p(-source.clamp(max=0.999))[:, None]
            target = -hop(missed, None, matrix.edges.index(), matrix.flipped, False)[:, 0].expm1()
        elif matrix is not None:
            cost += float(source.sum()) * step.width / 2
            target = source.new_ones(step.width)
        reach[step.target] = torch.maximum(target, reach.get(step.target, target))
    return Forecast(cost + float(reach[program.result].sum()), tuple(hops))
