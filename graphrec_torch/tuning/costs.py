"""Work in multiply-adds, from sizes alone, so that what is tried never depends on a clock.

Two CPU cores do some 3e10 a second. The estimates err high where a walk reaches few nodes.
"""

from graphrec_torch.algorithms import Adsorption, Algorithm, Blend, ChebyCF, Diffusion, Tripartite
from graphrec_torch.engine.memory import format_size
from graphrec_torch.errors import InputError
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.spectrum import memory_needed
from graphrec_torch.tuning.spaces import RANKS
from graphrec_torch.tuning.validation import Validation

TRIAL = 3e10  # one trial
PASS = 6e11  # one pass that many trials share, or one finalist
PREPARATION = 2e12  # the eigenvectors, or all of co-view's matrices
SERVING = 1e14  # everybody's lists
GPU_SPEED = 30
FEWEST_USERS = 500


def per_user(algorithm: Algorithm, hops: Hops) -> float:
    trips = 1.0
    match algorithm:
        case Blend():
            return sum(per_user(member, hops) for member in algorithm.members)
        case Diffusion(a=a) if a:
            trips = 2
        case Adsorption():
            trips = algorithm.rounds
        case Tripartite():
            edges = sum(edge_set._nnz() for edge_set in hops.graph.edge_sets.values())
            return algorithm.iterations * edges
        case ChebyCF():
            trips = algorithm.order
    dense = getattr(algorithm, "rank", 0) * hops.user_item.shape[1] / 2  # it runs twice as fast
    return 2 * trips * hops.graph.user_item._nnz() + dense


def affordable(validation: Validation, algorithm: Algorithm, work: float) -> Validation:
    """The validation with as many users as that much work serves."""
    each = per_user(algorithm, validation.folds[0].hops)
    return validation.narrowed(max(work * validation.effort / max(each, 1), FEWEST_USERS))


def check_time(validation: Validation, algorithm: Algorithm, trials: int) -> None:
    """Refuse a method that is far slower than two hops, on a graph where that matters."""
    hops = validation.folds[0].hops
    (users, items), two_hops = hops.user_item.shape, per_user(Diffusion(), hops)
    each, speed = per_user(algorithm, hops), _speed(hops)
    building = trials * items * two_hops / 4 if algorithm.name == "coview" else 0
    slow_to_serve = each > two_hops and users * each > SERVING * speed
    if slow_to_serve or building > PREPARATION * speed * validation.effort:
        raise InputError("It would take too long on a graph of this size.")


def ranks(validation: Validation) -> list[int]:
    """The numbers of eigenvectors that fit the memory and the time, or else just 0."""
    hops = validation.folds[0].hops
    side, edges = min(hops.user_item.shape), hops.graph.user_item._nnz()
    budget = hops.settings.budget(hops.like.device)
    return [
        rank
        for rank in RANKS
        if rank < side
        and memory_needed(hops, rank) * len(validation.folds) <= budget
        and rank * (80 * edges + 10 * side * rank) <= PREPARATION * _speed(hops) * validation.effort
    ] or [0]


def ranks_left_out(validation: Validation, most: int) -> dict[str, str]:
    """Why no more than `most` eigenvectors are tried, if the graph has more."""
    hops = validation.folds[0].hops
    beyond = [rank for rank in RANKS if most < rank < min(hops.user_item.shape)]
    if not beyond:
        return {}
    needed = memory_needed(hops, beyond[0]) * len(validation.folds)
    budget = hops.settings.budget(hops.like.device)
    memory = f"They need {format_size(needed)} or more, and the budget is {format_size(budget)}."
    return {f"ranks above {most}": memory if needed > budget else "They would take too long."}


def _speed(hops: Hops) -> float:
    return GPU_SPEED if hops.like.is_cuda else 1
