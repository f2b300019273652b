"""The search for one method's parameters."""

from graphrec_torch.algorithms import Algorithm, Blend
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.evaluation.holdout import check_serving
from graphrec_torch.evaluation.metrics import Metric, MetricLike
from graphrec_torch.evaluation.splits import Split
from graphrec_torch.formula.algorithm import AlgorithmLike, as_algorithm
from graphrec_torch.formula.ranges import Space
from graphrec_torch.recommender import Recommender
from graphrec_torch.recommender.arguments import Data, Progress
from graphrec_torch.tuning import blending, costs, objectives
from graphrec_torch.tuning.choice import Choice
from graphrec_torch.tuning.folds import TrainingData
from graphrec_torch.tuning.search import Budget, search, trial_counter
from graphrec_torch.tuning.spaces import SearchSpace
from graphrec_torch.tuning.validation import SAMPLE, Validation


def tune(
    algorithm: AlgorithmLike,
    data: Data,
    metric: MetricLike = "recall",
    k: int = 10,
    *,
    space: Space | None = None,
    trials: int = 100,
    seconds: float | None = None,
    sample: int = SAMPLE,
    seed: int = 0,
    split: Split | None = None,
    exclude_seen: bool = True,
    recommender: Recommender | None = None,
    progress: Progress | None = None,
) -> Choice:
    """The best parameters of a method, or the best weights of a blend.

    `space` replaces the method's own, as in `{"beta": (-1, 1), "rank": [16, 64]}`: a tuple is a
    range, and a list has choices. Other parameters keep their values, and `algorithm` as given is
    a finalist too.

    `data` is the training data: a log, or anything else that `Recommender.fit` takes. `split` cuts
    the validation part out of it; for the one that mirrors a test split, call that split's
    `validation()`. Without it, that part is the latest rows where enough users return, and else
    random pairs. At most `sample` users are validated. `recommender` supplies the device, the
    engine's settings, further edges and the way a log becomes a graph. `progress` is called with
    the trials done and their total. With `exclude_seen=False`, a user's own items count too.
    """
    start, goal = as_algorithm(algorithm), Metric.parse(metric, k)
    budget = Budget(trials, seconds, seed, trial_counter(progress, trials))
    check_whole("sample", sample, 1)
    check_serving(exclude_seen)
    variants = SearchSpace.of(start, space)
    if not variants.ranges and not isinstance(start, Blend):
        raise _nothing_to_search(start)
    training = TrainingData.of(data, recommender or Recommender())
    training.check_suits(start)
    validation = Validation.of(training, split, goal, sample, seed, budget.effort, exclude_seen)
    if isinstance(start, Blend) and not variants.ranges:
        found = blending.best_weights(validation, start.algorithms, budget)
        return Choice.among([start, found], validation, {})
    variants, left_out = costs.with_affordable_ranks(validation, variants)
    best = best_variant(validation, variants, budget)
    too_large = bool(left_out) and costs.rank_obstacle(validation, start.eigenvectors) != ""
    return Choice.among([best] if too_large else [start, best], validation, left_out)


def best_variant(validation: Validation, space: SearchSpace, budget: Budget) -> Algorithm:
    objective = objectives.of_variants(validation, space)
    return search(objective, space.at, len(space.ranges), budget.after_preparation())


def _nothing_to_search(algorithm: Algorithm) -> InputError:
    if not (names := list(algorithm.defaults())):
        return InputError(f"{algorithm.name} has no parameters to tune.")
    return InputError(
        f"{algorithm.name} has no search space. Give ranges for any of {', '.join(names)}, as in "
        f"space={{{names[0]!r}: (low, high)}}, to tune or on the class."
    )
