"""The search for a method, its parameters and a blend."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from graphrec_torch.algorithms import Algorithm, Diffusion, Popular
from graphrec_torch.data.foreign import TableLike, as_frame
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.evaluation.holdout import Progress
from graphrec_torch.evaluation.metrics import Metric, MetricLike
from graphrec_torch.evaluation.splits import Split, check_split
from graphrec_torch.graph.graph import Graph
from graphrec_torch.recommender import Recommender
from graphrec_torch.tuning import blending, costs
from graphrec_torch.tuning.choice import Choice
from graphrec_torch.tuning.search import Budget, counter
from graphrec_torch.tuning.single import NO_ROWS, SAMPLE, best_variant
from graphrec_torch.tuning.spaces import Space
from graphrec_torch.tuning.validation import Validation, mirrored

# Each method's share of the budget, the quick ones first. ChebyCF has the most parameters.
METHODS = {
    "rp3beta": 0.07,
    "diffusion": 0.06,
    "hybrid": 0.02,
    "tripartite": 0.03,
    "coview": 0.02,
    "chebycf": 0.8,
}
FEWEST_USERS = 10  # to validate on
OUT_OF_TIME = "The time budget ran out."


@dataclass(frozen=True)
class Auto:
    """Chooses the method, its parameters and a blend, on a validation part of the training data.

    The search is for `metric` (at `k`, unless it names its own), on at most `sample` users. With
    `trials` and `seed` it repeats exactly; `seconds` stops it sooner. `split` cuts the validation
    part. Without one, that is the latest rows where enough users return, and else random
    pairs. A log too small for either gets plain diffusion, with a warning.
    """

    name = "auto"

    metric: MetricLike = "recall"
    k: int = 10
    trials: int = 400
    seconds: float | None = None
    sample: int = SAMPLE
    seed: int = 0
    split: Split | None = None

    def __post_init__(self) -> None:
        Metric.parse(self.metric, self.k)
        Budget(self.trials, self.seconds, self.seed)
        check_whole("sample", self.sample, 1)
        if self.split is not None:
            check_split(self.split)

    def for_split(self, split: Split) -> Self:
        """The search that cuts its validation part as `split` cuts the test part."""
        return replace(self, split=self.split or mirrored(split))

    def resolve(
        self,
        data: TableLike | Graph,
        recommender: Recommender | None = None,
        progress: Progress | None = None,
    ) -> Choice:
        """Choose for the training data. `recommender` supplies the device and the settings."""
        recommender, metric = recommender or Recommender(), Metric.parse(self.metric, self.k)
        budget = Budget(self.trials, self.seconds, self.seed, counter(progress, self.trials))
        data = as_frame(data)
        if not isinstance(data, pd.DataFrame):
            data = recommender.graph_of(data)
        try:
            validation = Validation.of(
                data, recommender, self.split, metric, self.sample, self.seed
            )
        except InputError as error:
            recommender.graph_of(data)  # a fault of the log itself is the user's to hear of
            if self.split is None:
                return _unsearched(metric, str(error))
            raise InputError(f"auto cannot validate on {self.split}. {error}") from None
        if (users := len(validation.folds[0].users)) < min(FEWEST_USERS, self.sample):
            return _unsearched(metric, f"Only {users} users could be validated.")

        validation = replace(validation, effort=budget.effort)
        pool, left_out = _best_of_each(validation, budget)
        if isinstance(data, Graph) and data.user_query is not None:
            left_out["tripartite"] = NO_ROWS
        finalists = [Diffusion(), *pool, Popular()]
        if budget.seconds_left() == 0:
            left_out["blend"] = OUT_OF_TIME
        elif pool:
            try:
                finalists.append(blending.grown(validation, [*pool, Popular()]))
            except InputError as error:
                left_out["blend"] = str(error)
        return Choice.among(finalists, validation, left_out)


def _unsearched(metric: Metric, why: str) -> Choice:
    warnings.warn(f"auto made no search, and uses plain diffusion. {why}", stacklevel=3)
    empty = pd.DataFrame(columns=["algorithm", str(metric)])
    return Choice(Diffusion(), empty, "none", {"the search": why}, metric)


def _best_of_each(validation: Validation, budget: Budget) -> tuple[list[Algorithm], dict[str, str]]:
    """The best variant of each method that can run here, and why the others cannot."""
    hops, ranks = validation.folds[0].hops, costs.ranks(validation)
    found, left_out, share_left = [], costs.ranks_left_out(validation, ranks[-1]), 1.2
    for name, share in METHODS.items():
        space = Space.of(Algorithm.from_config(name), ranks)
        trials, seconds = max(round(share * budget.trials), 1), budget.seconds_left()
        own = Budget(trials, seconds and seconds * share / share_left, budget.seed, budget.on_trial)
        share_left -= share  # what remains at the end is for the blend and the finalists
        try:
            if space.start.needs_queries and hops.graph.user_query is None:
                raise InputError("The log has no queries.")
            if seconds == 0:
                raise InputError(OUT_OF_TIME)
            costs.check_time(validation, space.corner(1), trials)
            found.append(best_variant(validation, space, own))
        except InputError as error:
            left_out[name] = str(error)
    return found, left_out
