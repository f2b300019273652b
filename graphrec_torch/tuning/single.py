"""The search for one method's parameters."""

from dataclasses import replace
from time import monotonic
from typing import Any

import pandas as pd

from graphrec_torch.algorithms import Algorithm, Blend
from graphrec_torch.data.foreign import as_frame
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.evaluation.holdout import Progress
from graphrec_torch.evaluation.metrics import Metric, MetricLike
from graphrec_torch.evaluation.splits import Split
from graphrec_torch.recommender import Recommender
from graphrec_torch.tuning import blending, costs, objectives
from graphrec_torch.tuning.choice import Choice
from graphrec_torch.tuning.search import Budget, counter, search
from graphrec_torch.tuning.spaces import Space
from graphrec_torch.tuning.validation import Validation

SAMPLE = 16_000
NO_ROWS = "A graph does not say which search led to a click; give the log instead."


def tune(
    algorithm: Algorithm | str,
    data: Any,
    metric: MetricLike = "recall",
    k: int = 10,
    *,
    trials: int = 100,
    seconds: float | None = None,
    sample: int = SAMPLE,
    seed: int = 0,
    split: Split | None = None,
    recommender: Recommender | None = None,
    progress: Progress | None = None,
) -> Choice:
    """The best parameters of a method, or the best weights of a blend.

    `data` is the training data: a log, or anything else that `Recommender.fit` takes. `split` cuts
    the validation part out of it; for the one that mirrors a test split, call that split's
    `validation()`. Without it, that part is the latest rows where enough users return, and else
    random pairs. At most `sample` users are validated. `algorithm` as given is a finalist too.
    `recommender` supplies the device, the engine's settings and the way a log becomes a graph.
    `progress` is called with the trials done and their total.
    """
    start, recommender = Algorithm.from_config(algorithm), recommender or Recommender()
    budget, goal = Budget(trials, seconds, seed, counter(progress, trials)), Metric.parse(metric, k)
    check_whole("sample", sample, 1)
    if not isinstance(start, Blend):
        Space.of(start)  # refuses a method without parameters
    data = as_frame(data)
    if not isinstance(data, pd.DataFrame):
        data = recommender.graph_of(data)
        if start.needs_queries:
            raise InputError(f"{start.name} cannot be tuned on a graph. {NO_ROWS}")
    validation = Validation.of(data, recommender, split, goal, sample, seed)
    validation = replace(validation, effort=budget.effort)
    if isinstance(start, Blend):
        found = blending.weighted(validation, start.members, budget)
        return Choice.among([start, found], validation, {})
    ranks = costs.ranks(validation)
    found = best_variant(validation, Space.of(start, ranks), budget)
    if (rank := getattr(start, "rank", None)) is None:
        return Choice.among([start, found], validation, {})
    left_out = costs.ranks_left_out(validation, ranks[-1])
    finalists = [found] if left_out and rank > ranks[-1] else [start, found]
    return Choice.among(finalists, validation, left_out)


def best_variant(validation: Validation, space: Space, budget: Budget) -> Algorithm:
    objective = objectives.of_variants(validation, space)
    if budget.seconds:  # a long preparation is wasted if no time is left to use it
        budget = replace(budget, started=max(budget.started, monotonic() - 0.75 * budget.seconds))
    return search(objective, space.at, len(space.ranges), budget)
