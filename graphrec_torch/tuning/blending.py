"""Blends whose weights are given as shares of the typical score."""

from collections.abc import Mapping, Sequence

from graphrec_torch.algorithms import Algorithm, Blend
from graphrec_torch.tuning import objectives
from graphrec_torch.tuning.search import Budget, search
from graphrec_torch.tuning.spaces import rounded
from graphrec_torch.tuning.validation import Validation

SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5)
MOST_MEMBERS = 3
LEAST_GAIN = 0.002  # relative; a member that adds less is not worth its time, or is luck


def weighted(validation: Validation, members: Sequence[Algorithm], budget: Budget) -> Algorithm:
    """The best weights for all of the members."""
    scales = [objectives.typical_score(validation, member) for member in members]

    def variant(point: Sequence[float]) -> Blend:
        return _blend(members, [place**2 + 1e-9 for place in point], scales)

    return search(objectives.of_blends(validation, members), variant, len(members), budget)


def grown(validation: Validation, pool: Sequence[Algorithm]) -> Algorithm:
    """Start from the best of the pool, and add whichever other helps most, while one does."""
    merit = objectives.of_blends(validation, pool)
    scales = {member: objectives.typical_score(validation, member) for member in pool}

    def blend(shares: Mapping[Algorithm, float]) -> Blend:
        return _blend(list(shares), list(shares.values()), [scales[member] for member in shares])

    def best(options: list[dict[Algorithm, float]]) -> tuple[float, dict[Algorithm, float]]:
        return max(((merit(blend(shares)), shares) for shares in options), key=lambda one: one[0])

    reached, shares = best([{member: 1.0} for member in pool])
    while len(shares) < min(MOST_MEMBERS, len(pool)):
        others = [member for member in pool if member not in shares]
        value, wider = best(
            [
                {member: old * (1 - share) for member, old in shares.items()} | {other: share}
                for other in others
                for share in SHARES
            ]
        )
        if value - reached <= LEAST_GAIN * abs(reached):
            break
        reached, shares = value, wider
    return blend(shares) if len(shares) > 1 else next(iter(shares))


def _blend(members: Sequence[Algorithm], shares: Sequence[float], scales: Sequence[float]) -> Blend:
    weights = [share / scale for share, scale in zip(shares, scales, strict=True)]
    return Blend(members, [rounded(weight / sum(weights)) for weight in weights])
