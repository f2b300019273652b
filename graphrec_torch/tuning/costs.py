"""How much work a search may do.

Work is counted in multiply-adds, as each algorithm estimates them from the graph's size. No clock
is read, so the same seed tries the same things on a quick machine and on a slow one.
"""

from dataclasses import replace

from graphrec_torch.engine.memory import format_size
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.ranges import OneOf, Ranks
from graphrec_torch.formula.reranking import Reranks
from graphrec_torch.formula.spectrum import decomposition_cost, memory_needed
from graphrec_torch.tuning.spaces import SearchSpace
from graphrec_torch.tuning.validation import Validation

SECOND = 3e10  # the work that two CPU cores do in about a second
GPU_SPEEDUP = 30  # over those two cores; it raises the limits on setup and on serving
# Beyond so many nodes, a CPU's walks leave its cache, and are up to so many times as slow.
CACHED_NODES, MOST_SLOWDOWN = 130_000, 4

# A limit on scoring sets the number of users that are scored.
TRIAL_WORK = 1 * SECOND  # one of some hundred trials
MEMBERS_WORK = 20 * SECOND  # all members of a blend, once for all trials
RERANKING_WORK = 50 * SECOND  # the terms that all trials of a method share
FINALIST_WORK = 15 * SECOND  # each of a handful
FEWEST_SCORED = 500  # users, whatever they cost, since a metric on fewer is mostly noise
FULL_SCORING_TRIALS = 24  # for a method that counts on shortlists, where those cannot serve
LOW_RANK = 128  # eigenvectors that may take all of SETUP
FEWEST_TRIALS = 8  # that a method is cut down to, before it is left out

# What passes one of these limits is left out.
SETUP = 2e12  # about a minute: the eigenvectors, or the matrices that a method's trials build
AIMED_SHARE = 0.4  # of SETUP, where fewer trials or a lower rank can meet it
PRUNING = 5 * SECOND  # cutting a finalist down to each item's neighbours
SERVING = 1e14  # about an hour: everybody's lists from the chosen method


def narrowed_to(validation: Validation, algorithm: Algorithm, work: float) -> Validation:
    """The validation with as many users as the algorithm can score with that much work."""
    return validation.narrowed(max(_users(validation, algorithm, work), FEWEST_SCORED))


def is_too_slow(validation: Validation, algorithm: Algorithm, trials: int) -> bool:
    """Whether a method is too slow to try or to serve. One round trip is never too slow."""
    hops = validation.hops
    each, users = algorithm.cost(hops), hops.user_item.shape[0]
    slow_to_serve = each > hops.round_trip_cost() and users * each > SERVING * _speedup(validation)
    return slow_to_serve or trials * algorithm.setup_cost(hops) > _setup_limit(validation)


def affordable_trials(
    validation: Validation, algorithm: Algorithm, trials: int, rebuilds: bool
) -> int:
    """Fewer trials for a method whose trials are costly here, but enough for a search."""
    reranks = isinstance(algorithm, Reranks)
    if reranks and not validation.can_rerank:
        trials = min(trials, FULL_SCORING_TRIALS)
    most = float(trials)
    if not (reranks and validation.can_rerank):  # FEWEST_SCORED may pass a trial's limit
        scored = min(FEWEST_SCORED, validation.users)
        most *= _users(validation, algorithm, TRIAL_WORK) / scored
    if rebuilds:
        each = algorithm.setup_cost(validation.hops) * len(validation.folds)
        most = min(most, _setup_aim(validation) / max(each, 1))
    return min(trials, max(int(most), FEWEST_TRIALS))


def pays_to_prune(validation: Validation, pruned: Algorithm, whole: Algorithm) -> bool:
    """Whether a cut to each item's neighbours is quick to make, and quicker to serve with it."""
    hops = validation.hops
    setup = pruned.setup_cost(hops) - whole.setup_cost(hops)
    saved = hops.user_item.shape[0] * (whole.cost(hops) - pruned.cost(hops))
    return setup <= min(saved, PRUNING * _speedup(validation) * validation.effort)


def is_affordable(validation: Validation, algorithm: Algorithm) -> bool:
    """Whether an algorithm can be measured as it is, eigenvectors included."""
    if (rank := algorithm.eigenvectors) and rank_obstacle(validation, rank):
        return False
    return not is_too_slow(validation, algorithm, trials=1)


def with_affordable_ranks(
    validation: Validation, space: SearchSpace
) -> tuple[SearchSpace, dict[str, str]]:
    """The space without the `Ranks` that are too high for the graph, and why those are left out."""
    ranges, left_out = dict(space.ranges), {}
    for path, span in space.ranges.items():
        if isinstance(span, Ranks):
            possible = sorted(r for r in span.options if r < min(validation.hops.user_item.shape))
            obstacles = {rank: rank_obstacle(validation, rank) for rank in possible}
            affordable = [rank for rank in possible if not obstacles[rank]] or [0]
            ranges[path] = OneOf(affordable)
            if beyond := [rank for rank in possible if rank > affordable[-1]]:
                left_out[f"ranks above {affordable[-1]}"] = obstacles[beyond[0]]
    return replace(space, ranges=ranges), left_out


def rank_obstacle(validation: Validation, rank: int) -> str:
    """Why so many eigenvectors cannot be found for every fold. It is empty if they can."""
    hops = validation.hops
    needed = memory_needed(hops, rank) * len(validation.folds)
    if needed > (budget := hops.settings.budget(hops.like.device)):
        return f"They need {format_size(needed)} or more, and the budget is {format_size(budget)}."
    limit = _setup_limit if rank <= LOW_RANK else _setup_aim
    if decomposition_cost(hops, rank) > limit(validation):
        return "They would take too long."
    return ""


def _users(validation: Validation, algorithm: Algorithm, work: float) -> float:
    each = max(algorithm.cost(validation.hops), 1) * _slowdown(validation)
    return work * validation.effort / each


def _slowdown(validation: Validation) -> float:
    nodes = sum(validation.hops.user_item.shape)
    return 1 if validation.hops.like.is_cuda else min(max(nodes / CACHED_NODES, 1), MOST_SLOWDOWN)


def _setup_aim(validation: Validation) -> float:
    return _setup_limit(validation) * AIMED_SHARE / _slowdown(validation)


def _setup_limit(validation: Validation) -> float:
    return SETUP * _speedup(validation) * validation.effort


def _speedup(validation: Validation) -> float:
    return GPU_SPEEDUP if validation.hops.like.is_cuda else 1
