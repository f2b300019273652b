"""Cheap trials: score only the items that could reach a user's list, and each part only once.

These are estimates that guide a search. What is reported and chosen is measured in full.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.algorithms import Algorithm, Blend, ChebyCF
from graphrec_torch.evaluation.holdout import Holdout
from graphrec_torch.evaluation.measurement import Measurement
from graphrec_torch.evaluation.metrics import Metric
from graphrec_torch.formula.eigensolver import FixedColumns
from graphrec_torch.formula.spectrum import spectrum
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.kernels.dense import matmul
from graphrec_torch.recommender.model import Model
from graphrec_torch.tuning.spaces import SOURCE

# The scores are smooth in beta, so they are interpolated from four Chebyshev nodes.
BETAS = SOURCE.low + (SOURCE.high - SOURCE.low) * (np.polynomial.chebyshev.chebpts1(4) + 1) / 2


class Shortlist:
    """Each user's `width` candidates, taken in turn from the lists of some scouts.

    The held-out items play no part in that. Unused places hold item -1.
    """

    def __init__(self, fold: Holdout, scouts: Sequence[Algorithm], width: int):
        self.fold, lists = fold, []
        for scout in scouts:
            model = Model(scout, fold.hops)
            blocks = model.engine.top_k(model.profiles(fold.users), width, fold.seen)
            lists.append(torch.cat([block.items.to(fold.graph.device) for block in blocks]))
        in_turn = torch.stack(lists, 2).flatten(1).long()
        ascending, places = in_turn.sort(stable=True)
        spare = ascending == F.pad(ascending, (1, 0), value=-1)[:, :-1]
        spare = torch.empty_like(spare).scatter_(1, places, spare)
        firsts = spare.byte().argsort(stable=True)[:, :width]
        self.items = in_turn.masked_fill(spare, -1).gather(1, firsts)

    def judge(self, scores: Tensor, metrics: Sequence[Metric]) -> Measurement:
        """Measure the lists that these scores of the candidates give."""
        depth = min(max(metric.k for metric in metrics), scores.shape[1])
        best, places = scores.masked_fill(self.items < 0, 0).topk(depth)
        return self.fold.judge(metrics, [(0, self.items.gather(1, places).where(best > 0, -1))])


class MemberScores:
    """The candidates' scores under any blend of the given members."""

    def __init__(self, shortlist: Shortlist, members: Sequence[Algorithm]):
        fold, items = shortlist.fold, shortlist.items.clamp(min=0)
        self.shortlist, self.scores = shortlist, {}
        for member in members:
            model = Model(Blend([member]), fold.hops)
            self.scores[member] = torch.cat(
                [
                    block.to(items.device).gather(1, items[first : first + len(block)])
                    for first, block in model.engine.scores(model.profiles(fold.users))
                ]
            )

    def __call__(self, blend: Blend) -> Tensor:
        pairs = zip(blend.members, blend.weights or (), strict=True)
        return torch.stack([weight * self.scores[member] for member, weight in pairs]).sum(0)


class FilterScores:
    """The candidates' scores under any ChebyCF of one order, up to a factor for each user.

    `terms[t, b]` holds term t for the source exponent `BETAS[b]`: first the odd Chebyshev
    polynomials, and then the projection for each of `ranks`.
    """

    def __init__(self, shortlist: Shortlist, order: int, ranks: Sequence[int]):
        self.shortlist, self.ranks = shortlist, list(ranks)
        fold, items = shortlist.fold, shortlist.items.clamp(min=0)
        hops, clicks = fold.hops, fold.hops.user_item
        degrees = clicks.T.degree()(hops.like.new_ones(clicks.shape[1])).float()
        self.degrees = degrees.where(degrees > 0, 1)  # no walk reaches an item without edges
        self.plateau, self.order = ChebyCF(order).plateau(hops), order
        self.arithmetic = FixedColumns(torch.float32)
        found = spectrum(hops, max(ranks))
        self.vectors = found.vectors[:, : max(ranks)].float().contiguous()
        own = found.components.users.labels[fold.users]
        kept = torch.stack([found.kept(rank)[own] for rank in ranks])
        self.terms = self.degrees.new_zeros((order + 1) // 2 + len(ranks), len(BETAS), *items.shape)
        histories, panel = clicks.rows().take(fold.users), 64 if items.is_cuda else 8
        for first in range(0, len(items), panel):
            stop = min(first + panel, len(items))
            terms, span = self.terms[:, :, first:stop], histories.span(first, stop)
            self._fill(terms, span, items[first:stop], kept[:, first:stop])
        self.terms *= found.components.items.labels[items] == own[:, None]
        self.log_degrees = self.degrees[items].log()

    def __call__(self, variant: ChebyCF) -> Tensor:
        nodes = np.linalg.solve(np.vander(BETAS).T, np.vander([variant.beta], len(BETAS))[0])
        odd = variant.coefficients()[1::2]  # the constant term reaches only the items seen
        polynomial, ideal = self.terms[: len(odd)], self.terms[len(odd) :]
        ideal = ideal[self.ranks.index(variant.rank)]
        scores = _combined(np.outer(odd, nodes), polynomial)
        scores += _combined(variant.alpha * nodes, ideal)
        gamma = variant.beta if variant.gamma is None else variant.gamma
        return scores * (gamma * self.log_degrees).exp()

    def _fill(self, terms: Tensor, histories: Csr, items: Tensor, kept: Tensor) -> None:
        """`kept[r, u]` counts the eigenvectors that user u's component has at rank r."""
        users, seen, owners = len(histories), histories.indices.long(), histories.row_indices()
        degrees, by_user = self.degrees[seen, None], F.one_hot(owners, users).float()
        weights = histories.weights().float()[:, None] * degrees ** -degrees.new_tensor(BETAS)
        weights /= matmul(by_user.T, weights)[owners]  # equal sums make the interpolation closer

        start = weights.new_zeros(len(self.degrees), users, len(BETAS))
        start[seen, owners] = weights * degrees.sqrt()
        before, x = None, start.flatten(1)
        each, back = torch.arange(users, device=items.device)[:, None], self.degrees[items].rsqrt()
        for power in range(1, self.order + self.order % 2):
            before, x = x, self.plateau.basis(x, self.arithmetic, before)
            if power % 2:
                terms[power // 2] = x.view_as(start)[items, each].permute(2, 0, 1) * back

        spectra = matmul(self.vectors[seen].T, by_user.T[..., None] * weights)
        candidates = self.vectors[items]
        columns = torch.arange(self.vectors.shape[1], device=items.device)[:, None]
        for term, rank, counts in zip(terms[-len(kept) :], self.ranks, kept, strict=True):
            passed = spectra[:, :rank] * (columns[:rank] < counts[:, None, None])
            term.copy_(matmul(candidates[..., :rank], passed).permute(2, 0, 1))


def _combined(coefficients: np.ndarray, terms: Tensor) -> Tensor:
    """The sum of the `[user, candidate]` terms, each times its coefficient."""
    rows = terms.reshape(coefficients.size, -1)
    return matmul(terms.new_tensor(coefficients.ravel()), rows).view(terms.shape[-2:])
