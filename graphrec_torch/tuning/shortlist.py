"""Quick trials, which re-rank a few items for each user and ignore all others.

Their results only guide a search. What is reported and chosen is measured over all items.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.algorithms import Algorithm, Blend
from graphrec_torch.evaluation.holdout import Holdout
from graphrec_torch.evaluation.measurement import Measurement
from graphrec_torch.evaluation.metrics import Metric
from graphrec_torch.formula.reranking import Scorer
from graphrec_torch.recommender.model import Model


class Shortlist:
    """`items[user]` has `width` items, taken in turn from the lists of the `generators`.

    The held-out items play no part in that. A row with fewer items is padded with -1.
    """

    def __init__(self, fold: Holdout, generators: Sequence[Algorithm], width: int):
        self.fold, lists = fold, []
        for generator in generators:
            model = Model(generator, fold.hops)
            blocks = model.engine.top_k(fold.profiles(model), width, fold.seen)
            lists.append(torch.cat([block.items.to(fold.graph.device) for block in blocks]))
        interleaved = torch.stack(lists, 2).flatten(1).long()
        self.items = _first_distinct(interleaved, width)

    def judge(self, scores: Tensor, metrics: Sequence[Metric]) -> Measurement:
        """Measure the lists that these scores of the items give."""
        depth = min(max(metric.k for metric in metrics), scores.shape[1])
        best, columns = scores.masked_fill(self.items < 0, 0).topk(depth)
        return self.fold.judge(metrics, [(0, self.items.gather(1, columns).where(best > 0, -1))])


def blend_scorer(members: Sequence[Algorithm], fold: Holdout, items: Tensor) -> Scorer:
    """Scores the items under each member once. Any blend is a weighted sum of those scores."""
    scores = {}
    for member in members:
        model = Model(Blend([member]), fold.hops)  # a blend scales its members' profiles
        scores[member] = torch.cat(
            [
                block.to(items.device).gather(1, items[first : first + len(block)])
                for first, block in model.engine.scores(fold.profiles(model))
            ]
        )

    def scorer(blend: Blend) -> Tensor:
        return torch.stack([weight * scores[member] for weight, member in blend.terms()]).sum(0)

    return scorer


def _first_distinct(items: Tensor, width: int) -> Tensor:
    """The first `width` distinct items of each row, in their order, and then -1."""
    ascending, order = items.sort(stable=True)
    repeated = ascending == F.pad(ascending, (1, 0), value=-1)[:, :-1]
    repeated = torch.empty_like(repeated).scatter_(1, order, repeated)
    kept = repeated.byte().argsort(stable=True)[:, :width]
    return items.masked_fill(repeated, -1).gather(1, kept)
