"""The search for a method, its parameters and a blend."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.evaluation.holdout import check_serving
from graphrec_torch.evaluation.metrics import Metric, MetricLike
from graphrec_torch.evaluation.splits import Split, check_split
from graphrec_torch.formula.algorithm import Algorithm, AlgorithmLike, as_algorithm
from graphrec_torch.graph.graph import Graph
from graphrec_torch.recommender import Recommender
from graphrec_torch.recommender.arguments import Data, Progress
from graphrec_torch.tuning import blending, costs
from graphrec_torch.tuning.candidates import (
    OUT_OF_TIME,
    Candidate,
    best_of_each,
    default_candidates,
    given_candidates,
)
from graphrec_torch.tuning.choice import Choice
from graphrec_torch.tuning.folds import TrainingData
from graphrec_torch.tuning.search import Budget, trial_counter
from graphrec_torch.tuning.validation import SAMPLE, Validation, mirrored

FEWEST_TO_SEARCH = 10  # users; with fewer to validate on, no search is made


@dataclass(frozen=True)
class Auto:
    """Chooses the method, its parameters and a blend, on a validation part of the training data.

    The search is for `metric` (at `k`, unless it names its own), on at most `sample` users. With
    `trials` and `seed` it repeats exactly; `seconds` stops it sooner. `split` cuts the validation
    part. Without one, that is the latest rows where enough users return, and else random pairs.
    With `exclude_seen=False`, it aims at lists that may repeat a user's own items.

    `candidates` replaces the default methods with algorithms, their classes or their names. Each
    is tuned within its `space`, and is also measured as given. A log too small to validate on gets
    the first of them, or by default plain diffusion, with a warning.
    """

    name = "auto"

    metric: MetricLike = "recall"
    k: int = 10
    trials: int = 400
    seconds: float | None = None
    sample: int = SAMPLE
    seed: int = 0
    split: Split | None = None
    candidates: Sequence[AlgorithmLike] | None = None
    exclude_seen: bool = True

    def __post_init__(self) -> None:
        Metric.parse(self.metric, self.k)
        Budget(self.trials, self.seconds, self.seed)  # checks them
        check_whole("sample", self.sample, 1)
        check_serving(self.exclude_seen)
        if self.split is not None:
            check_split(self.split)
        if (given := self.candidates) is not None:
            if isinstance(given, str) or not isinstance(given, Sequence) or not given:
                raise InputError(f"candidates must be a list of algorithms, not {given!r}.")
            object.__setattr__(self, "candidates", tuple(map(as_algorithm, given)))
            given_candidates(given)  # checks their spaces

    def for_split(self, split: Split, exclude_seen: bool = True) -> Self:
        """The search that cuts its validation part as `split` cuts the test part."""
        exclude_seen = self.exclude_seen and exclude_seen
        return replace(self, split=self.split or mirrored(split), exclude_seen=exclude_seen)

    def resolve(
        self, data: Data, recommender: Recommender | None = None, progress: Progress | None = None
    ) -> Choice:
        """Choose for the training data. `recommender` supplies the device and the settings."""
        recommender, metric = recommender or Recommender(), Metric.parse(self.metric, self.k)
        budget = Budget(self.trials, self.seconds, self.seed, trial_counter(progress, self.trials))
        baselines, candidates = self._candidates(None)
        training = TrainingData.of(data, recommender)
        try:
            validation = Validation.of(
                training,
                self.split,
                metric,
                self.sample,
                self.seed,
                budget.effort,
                self.exclude_seen,
            )
        except InputError as error:
            training.recommender.graph_of(training.data)  # raises if the log is wrong, not small
            if self.split is None:
                return _unsearched(baselines[0], metric, str(error))
            raise InputError(f"auto cannot validate on {self.split}. {error}") from None
        if (users := len(validation.folds[0].users)) < min(FEWEST_TO_SEARCH, self.sample):
            return _unsearched(baselines[0], metric, f"Only {users} users could be validated.")

        baselines, candidates = self._candidates(validation.hops.graph)
        tuned, left_out = best_of_each(candidates, training, validation, budget)
        finalists = [one for one in baselines if costs.is_affordable(validation, one)] + tuned
        if budget.seconds_left() == 0:
            left_out["blend"] = OUT_OF_TIME
        elif len(tuned) > 1:
            try:
                finalists.append(blending.greedy_blend(validation, tuned))
            except InputError as error:
                left_out["blend"] = str(error)
        may_prune = self.candidates is None and budget.seconds_left() != 0
        return Choice.among(finalists, validation, left_out, may_prune)

    def _candidates(self, graph: Graph | None) -> tuple[list[Algorithm], list[Candidate]]:
        return given_candidates(self.candidates) if self.candidates else default_candidates(graph)


def _unsearched(algorithm: Algorithm, metric: Metric, why: str) -> Choice:
    warnings.warn(f"auto made no search, and uses plain {algorithm.name}. {why}", stacklevel=3)
    empty = pd.DataFrame(columns=["algorithm", str(metric)])
    return Choice(algorithm, empty, "none", {"the search": why}, metric)
