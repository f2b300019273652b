"""The methods that `Auto` tries, and the search for the best variant of each."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from graphrec_torch.errors import InputError
from graphrec_torch.formula.algorithm import Algorithm, AlgorithmLike, as_algorithm
from graphrec_torch.graph.catalog import has_catalog
from graphrec_torch.graph.graph import Graph
from graphrec_torch.recommender.model import Model
from graphrec_torch.tuning import costs
from graphrec_torch.tuning.folds import TrainingData
from graphrec_torch.tuning.parameters import best_variant
from graphrec_torch.tuning.search import Budget
from graphrec_torch.tuning.spaces import SearchSpace
from graphrec_torch.tuning.validation import Validation

# The default candidates and their shares of the trials. The quick ones come first, so that they
# are tried even if time runs out. Those with many parameters need the most trials.
TIMELESS = {
    "rp3beta": 0.07,
    "diffusion": 0.06,
    "hybrid": 0.02,
    "tripartite": 0.03,
    "coview": 0.02,
    "chebycf": 0.8,
    "popular": 0.0,
}
# For a log with times. "recent/base" is tuned together with its base, since a trend changes which
# exponents are best. "recent/=base" wraps the base as it was tuned before, which is far cheaper.
TIMED = {
    "trending": 0.03,
    "recent/rp3beta": 0.17,
    "recent/diffusion": 0.12,
    "rp3beta": 0.04,
    "tripartite": 0.02,
    "recent/=tripartite": 0.03,
    "transitions": 0.25,
    "recent/=transitions": 0.06,
    "chebycf": 0.22,
    "recent/=chebycf": 0.06,
    "popular": 0.0,
}
# With a catalogue, these join them.
TIMELESS_CATALOG, TIMED_CATALOG = {"attributes": 0.03}, {"recent/attributes": 0.08}
FINAL_SHARE = 0.2  # the time kept for the blend and the finalists, relative to that of all trials
OUT_OF_TIME = "The time budget ran out."


class Candidate(NamedTuple):
    """With `base`, only its own parameters are searched, around the best of that earlier name."""

    name: str
    start: Algorithm
    share: float
    base: str | None = None


def default_candidates(graph: Graph | None) -> tuple[list[Algorithm], list[Candidate]]:
    """The methods that are finalists at their defaults, and those to tune."""
    has_times = graph is not None and graph.last_time is not None
    shares, candidates = TIMED if has_times else TIMELESS, []
    if graph is not None and has_catalog(graph):
        shares = (TIMED_CATALOG if has_times else TIMELESS_CATALOG) | shares
    for name, own in shares.items():
        share = own / math.fsum(shares.values())
        outer, _, inner = name.partition("/")
        base = inner.removeprefix("=")
        start = as_algorithm({"name": outer, "base": base} if inner else outer)
        label = f"{outer} over {base}" if inner else outer
        candidates.append(Candidate(label, start, share, base if base != inner else None))
    return [as_algorithm(name) for name in ("diffusion", "trending")[: 1 + has_times]], candidates


def given_candidates(given: Sequence[AlgorithmLike]) -> tuple[list[Algorithm], list[Candidate]]:
    """All are finalists as given, and they share the trials by their numbers of parameters."""
    starts = [as_algorithm(one) for one in given]
    sizes = [len(SearchSpace.of(start).ranges) for start in starts]
    pairs = zip(starts, sizes, strict=True)
    return starts, [Candidate(start.name, start, size / (sum(sizes) or 1)) for start, size in pairs]


def best_of_each(
    candidates: Sequence[Candidate], training: TrainingData, validation: Validation, budget: Budget
) -> tuple[list[Algorithm], dict[str, str]]:
    """The best variant of each candidate that can run here, and why the others cannot."""
    found: list[tuple[str, Algorithm]] = []
    left_out: dict[str, str] = {}
    share_left = 1 + FINAL_SHARE
    for name, start, share, base in candidates:
        trials, seconds = max(round(share * budget.trials), 1), budget.seconds_left()
        own_seconds = None if seconds is None else seconds * share / share_left
        own = Budget(trials, own_seconds, budget.seed, budget.on_trial)
        share_left -= share  # time that a candidate does not use goes to the later ones
        if base is None:
            space, ranks_left_out = costs.with_affordable_ranks(validation, SearchSpace.of(start))
            left_out |= ranks_left_out
        elif base in dict(found):
            space = SearchSpace.of(start.with_parameters({"base": dict(found)[base]}), start.space)
        else:
            continue
        try:
            training.check_suits(space.start)
            found.append((name, _tuned(space, validation, own, rebuilds=base is None)))
        except InputError as error:
            left_out[name] = str(error)
    return [algorithm for _, algorithm in found], left_out


def _tuned(space: SearchSpace, validation: Validation, budget: Budget, rebuilds: bool) -> Algorithm:
    """One candidate's best variant. An `InputError` says why it is left out.

    Unless each trial `rebuilds` its matrices, their cost does not limit the number of trials.
    """
    hops = validation.hops
    if space.start.needs_queries and hops.graph.user_query is None:
        raise InputError("The log has no queries.")
    if space.ranges and budget.seconds == 0:
        raise InputError(OUT_OF_TIME)
    costliest = space.costliest(hops)
    trials = costs.affordable_trials(validation, costliest, budget.trials, rebuilds)
    if costs.is_too_slow(validation, costliest, trials if rebuilds else 1):
        raise InputError("It would take too long on a graph of this size.")
    if not space.ranges:
        return Model(space.start, hops).algorithm  # making a model shows that it can run here
    return best_variant(validation, space, replace(budget, trials=trials))
