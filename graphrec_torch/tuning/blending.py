"""Searches for the members and the weights of a blend.

Methods' scores differ by orders of magnitude. So these searches work with each member's share of
a typical score, and its weight is that share over its `typical_score`.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean

from graphrec_torch.algorithms import Algorithm, Blend
from graphrec_torch.formula.ranges import rounded
from graphrec_torch.recommender.model import Model
from graphrec_torch.tuning import objectives
from graphrec_torch.tuning.search import Budget, search
from graphrec_torch.tuning.validation import Validation

NEW_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)  # tried for a member that joins
MOST_MEMBERS = 4
LEAST_GAIN = 0.002  # relative; a member that adds less is not worth its time, or is luck
SCALE_USERS, SCALE_K = 256, 10  # a typical score is the mean over so many lists of this length

Shares = Mapping[Algorithm, float]


def best_weights(validation: Validation, members: Sequence[Algorithm], budget: Budget) -> Blend:
    """The best blend of all the members."""
    scales = [typical_score(validation, member) for member in members]

    def variant(point: Sequence[float]) -> Blend:
        # Squaring gives small shares more of the cube. The offset keeps their sum above zero.
        return _blend(members, [fraction**2 + 1e-9 for fraction in point], scales)

    return search(objectives.of_blends(validation, members), variant, len(members), budget)


def greedy_blend(validation: Validation, pool: Sequence[Algorithm]) -> Algorithm:
    """Start from the best of the pool, and add whichever other helps most, while one does."""
    objective = objectives.of_blends(validation, pool)
    scales = {member: typical_score(validation, member) for member in pool}

    def blend(shares: Shares) -> Blend:
        return _blend(list(shares), list(shares.values()), [scales[member] for member in shares])

    def best(options: list[Shares]) -> tuple[float, Shares]:
        return max(((objective(blend(one)), one) for one in options), key=lambda pair: pair[0])

    reached, shares = best([{member: 1.0} for member in pool])
    while len(shares) < min(MOST_MEMBERS, len(scales)):
        others = [member for member in pool if member not in shares]
        value, wider = best([_joined(shares, new, share) for new in others for share in NEW_SHARES])
        if value - reached <= LEAST_GAIN * abs(reached):
            break
        reached, shares = value, wider
    return blend(shares) if len(shares) > 1 else next(iter(shares))


def typical_score(validation: Validation, member: Algorithm) -> float:
    """The mean of the scores at the top of some users' lists, as the member has them in a blend."""
    fold = validation.folds[0].sample(SCALE_USERS, validation.seed)
    model = Model(Blend([member]), fold.hops)
    blocks = model.engine.top_k(fold.profiles(model), SCALE_K, fold.seen)
    return fmean(score for block in blocks for score in block.scores.flatten().tolist()) or 1.0


def _joined(shares: Shares, new: Algorithm, share: float) -> Shares:
    """The shares after a new member has taken its own from the others, in proportion."""
    return {member: old * (1 - share) for member, old in shares.items()} | {new: share}


def _blend(members: Sequence[Algorithm], shares: Sequence[float], scales: Sequence[float]) -> Blend:
    weights = [share / scale for share, scale in zip(shares, scales, strict=True)]
    return Blend(members, [rounded(weight / sum(weights)) for weight in weights])
