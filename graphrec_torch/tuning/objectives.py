"""The quickest sound way to score many variants of one method. Higher is better."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from graphrec_torch.algorithms import Algorithm, Blend, ChebyCF, Diffusion, Hybrid
from graphrec_torch.formula.spectrum import spectrum
from graphrec_torch.recommender.model import Model
from graphrec_torch.tuning import costs
from graphrec_torch.tuning.shortlist import BETAS, FilterScores, MemberScores, Shortlist
from graphrec_torch.tuning.spaces import Among, Space
from graphrec_torch.tuning.validation import Validation

Objective = Callable[[Any], float]
CANDIDATES = 2_000_000  # of all users together
CANDIDATE_BYTES = 400


def of_variants(validation: Validation, space: Space) -> Objective:
    costliest = space.corner(1)
    if isinstance(ranks := space.ranges.get("rank"), Among):
        for fold in validation.folds:  # every smaller rank is then a slice
            spectrum(fold.hops, max(ranks.options))
        if isinstance(costliest, ChebyCF) and validation.metric.hits_only:
            users = costs.affordable(validation, costliest, 2.5 * costs.PASS / len(BETAS))
            scouts = [space.corner(0.5), Diffusion(), Hybrid(0.25)]
            order, options = costliest.order, ranks.options
            return _on_shortlists(users, scouts, lambda found: FilterScores(found, order, options))
    return costs.affordable(validation, costliest, costs.TRIAL).merit


def of_blends(validation: Validation, members: Sequence[Algorithm]) -> Objective:
    if not validation.metric.hits_only:
        return costs.affordable(validation, Blend(members), costs.TRIAL).merit
    users = costs.affordable(validation, Blend(members), costs.PASS)
    return _on_shortlists(users, members, lambda found: MemberScores(found, members))


def typical_score(validation: Validation, member: Algorithm) -> float:
    """The mean of a member's best scores in a blend. Methods' scales differ by many powers."""
    fold = validation.folds[0].sample(256, validation.seed)
    model = Model(Blend([member]), fold.hops)
    blocks = model.engine.top_k(model.profiles(fold.users), 10, fold.seen)
    return fmean(score for block in blocks for score in block.scores.flatten().tolist()) or 1.0


def _on_shortlists(
    validation: Validation, scouts: Sequence[Algorithm], scorer: Callable[[Shortlist], Any]
) -> Objective:
    metrics, hops = validation.metric.neighbours(), validation.folds[0].hops
    width = min(max(8 * validation.metric.k, 128), hops.user_item.shape[1])
    room = min(CANDIDATES, hops.settings.budget(hops.like.device) / CANDIDATE_BYTES)
    folds = validation.narrowed(room / width).folds
    scorers = [scorer(Shortlist(fold, scouts, width)) for fold in folds]
    return lambda variant: validation.merit_of(
        [scores.shortlist.judge(scores(variant), metrics) for scores in scorers]
    )
