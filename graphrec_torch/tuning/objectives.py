"""The functions that searches maximise: `Validation.objective`, or a quicker estimate of it.

The estimate re-ranks a shortlist, so it serves only metrics that count the hits near the top
(`hits_only`). A method's `generators` are the variants whose lists make the shortlist, and its
`passes` say how many walks it takes to prepare the terms that all trials share.
"""

from collections.abc import Callable, Sequence
from functools import partial

from torch import Tensor

from graphrec_torch.algorithms import Algorithm, Blend
from graphrec_torch.evaluation.holdout import Holdout
from graphrec_torch.formula.reranking import Reranks, Scorer
from graphrec_torch.formula.spectrum import spectrum
from graphrec_torch.tuning import costs
from graphrec_torch.tuning.shortlist import Shortlist, blend_scorer
from graphrec_torch.tuning.spaces import SearchSpace
from graphrec_torch.tuning.validation import Validation

Objective = Callable[[Algorithm], float]

SHORTLIST_PER_K = 8  # a shortlist is so many times as long as the lists that are measured
SHORTEST_SHORTLIST = 128  # items of one user
MOST_SHORTLISTED = 2_000_000  # items of all users together, which bounds the time of a trial
SHORTLISTED_BYTES = 400  # one item's precomputed terms, and the copies that a trial makes


def of_variants(validation: Validation, space: SearchSpace) -> Objective:
    """For the variants of one method."""
    costliest = space.costliest(validation.hops)
    if rank := costliest.eigenvectors:
        for fold in validation.folds:  # the hops keep them, and any lower rank takes a slice
            spectrum(fold.hops, rank)
    reranking = space.start.reranking(space.ranges) if isinstance(space.start, Reranks) else None
    if reranking is None or not (validation.metric.hits_only and validation.can_rerank):
        return costs.narrowed_to(validation, costliest, costs.TRIAL_WORK).objective
    sample = costs.narrowed_to(validation, costliest, costs.RERANKING_WORK / reranking.passes)
    return _on_shortlists(
        sample,
        [space.centre(), *reranking.generators],
        lambda fold, candidates: reranking.prepare(fold.hops, fold.users, candidates),
    )


def of_blends(validation: Validation, members: Sequence[Algorithm]) -> Objective:
    """For the blends of any of these members."""
    if not validation.metric.hits_only:
        return costs.narrowed_to(validation, Blend(members), costs.TRIAL_WORK).objective
    sample = costs.narrowed_to(validation, Blend(members), costs.MEMBERS_WORK)
    return _on_shortlists(sample, members, partial(blend_scorer, members))


def _on_shortlists(
    validation: Validation,
    generators: Sequence[Algorithm],
    prepare: Callable[[Holdout, Tensor], Scorer],
) -> Objective:
    hops, metrics = validation.hops, validation.metric.neighbours()
    width = max(SHORTLIST_PER_K * validation.metric.k, SHORTEST_SHORTLIST)
    width = min(width, hops.user_item.shape[1])
    room = min(MOST_SHORTLISTED, hops.settings.budget(hops.like.device) / SHORTLISTED_BYTES)
    shortlists = [
        Shortlist(fold, generators, width) for fold in validation.narrowed(room / width).folds
    ]
    scorers = [prepare(one.fold, one.items.clamp(min=0)) for one in shortlists]

    def objective(variant: Algorithm) -> float:
        pairs = zip(shortlists, scorers, strict=True)
        measured = [shortlist.judge(scorer(variant), metrics) for shortlist, scorer in pairs]
        return validation.objective_from(measured)

    return objective
