"""The search for a method, its parameters and a blend."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.evaluation.holdout import Progress, check_serving
from graphrec_torch.evaluation.metrics import Metric, MetricLike
from graphrec_torch.evaluation.splits import Split, check_split
from graphrec_torch.formula.algorithm import Algorithm, AlgorithmLike, as_algorithm
from graphrec_torch.recommender import Recommender
from graphrec_torch.recommender.arguments import Data
from graphrec_torch.recommender.model import Model
from graphrec_torch.tuning import blending, costs
from graphrec_torch.tuning.choice import Choice
from graphrec_torch.tuning.folds import TrainingData
from graphrec_torch.tuning.parameters import best_variant
from graphrec_torch.tuning.search import Budget, trial_counter
from graphrec_torch.tuning.spaces import SearchSpace
from graphrec_torch.tuning.validation import SAMPLE, Validation, mirrored

# The default candidates and their shares of the trials. The quick ones come first, so that they
# are tried even if time runs out.
DEFAULT_CANDIDATES = {
    "rp3beta": 0.07,
    "diffusion": 0.06,
    "hybrid": 0.02,
    "tripartite": 0.03,
    "coview": 0.02,
    "chebycf": 0.8,
    "popular": 0.0,
}
DEFAULT_BASELINE = "diffusion"
FINAL_SHARE = 0.2  # the time kept for the blend and the finalists, relative to that of all trials
FEWEST_USERS = 10  # to validate on
OUT_OF_TIME = "The time budget ran out."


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
        Budget(self.trials, self.seconds, self.seed)
        check_whole("sample", self.sample, 1)
        check_serving(self.exclude_seen)
        if self.split is not None:
            check_split(self.split)
        if (given := self.candidates) is not None:
            if isinstance(given, str) or not isinstance(given, Sequence) or not given:
                raise InputError(f"candidates must be a list of algorithms, not {given!r}.")
            object.__setattr__(self, "candidates", tuple(map(as_algorithm, given)))
            self._spaces_and_shares()  # checks their spaces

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
        baselines = [as_algorithm(one) for one in self.candidates or [DEFAULT_BASELINE]]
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
        if (users := len(validation.folds[0].users)) < min(FEWEST_USERS, self.sample):
            return _unsearched(baselines[0], metric, f"Only {users} users could be validated.")

        tuned, left_out = _best_of_each(self._spaces_and_shares(), training, validation, budget)
        finalists = [one for one in baselines if costs.is_affordable(validation, one)] + tuned
        if budget.seconds_left() == 0:
            left_out["blend"] = OUT_OF_TIME
        elif len(tuned) > 1:
            try:
                finalists.append(blending.greedy_blend(validation, tuned))
            except InputError as error:
                left_out["blend"] = str(error)
        return Choice.among(finalists, validation, left_out)

    def _spaces_and_shares(self) -> list[tuple[SearchSpace, float]]:
        """Given candidates share the trials by their numbers of searched parameters."""
        spaces = [SearchSpace.of(as_algorithm(c)) for c in self.candidates or DEFAULT_CANDIDATES]
        if self.candidates is None:
            return list(zip(spaces, DEFAULT_CANDIDATES.values(), strict=True))
        total = sum(len(space.ranges) for space in spaces) or 1
        return [(space, len(space.ranges) / total) for space in spaces]


def _best_of_each(
    candidates: Sequence[tuple[SearchSpace, float]],
    training: TrainingData,
    validation: Validation,
    budget: Budget,
) -> tuple[list[Algorithm], dict[str, str]]:
    """The best variant of each candidate that can run here, and why the others cannot."""
    found, share_left = [], 1 + FINAL_SHARE
    left_out: dict[str, str] = {}
    for declared, share in candidates:
        space, ranks_left_out = costs.with_affordable_ranks(validation, declared)
        left_out |= ranks_left_out
        trials, seconds = max(round(share * budget.trials), 1), budget.seconds_left()
        own = Budget(trials, seconds and seconds * share / share_left, budget.seed, budget.on_trial)
        share_left -= share  # time that a candidate does not use goes to the later ones
        try:
            training.check_suits(space.start)
            found.append(_tuned(space, validation, own))
        except InputError as error:
            left_out[space.start.name] = str(error)
    return found, left_out


def _tuned(space: SearchSpace, validation: Validation, budget: Budget) -> Algorithm:
    """One candidate's best variant. An `InputError` says why it is left out."""
    hops = validation.hops
    if space.start.needs_queries and hops.graph.user_query is None:
        raise InputError("The log has no queries.")
    if space.ranges and budget.seconds == 0:
        raise InputError(OUT_OF_TIME)
    if costs.is_too_slow(validation, space.costliest(hops), budget.trials):
        raise InputError("It would take too long on a graph of this size.")
    if not space.ranges:
        return Model(space.start, hops).algorithm  # making a model shows that it can run here
    return best_variant(validation, space, budget)


def _unsearched(algorithm: Algorithm, metric: Metric, why: str) -> Choice:
    warnings.warn(f"auto made no search, and uses plain {algorithm.name}. {why}", stacklevel=3)
    empty = pd.DataFrame(columns=["algorithm", str(metric)])
    return Choice(algorithm, empty, "none", {"the search": why}, metric)
