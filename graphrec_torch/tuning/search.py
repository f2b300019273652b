"""A search over the unit cube, within a budget."""

import functools
import itertools
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.errors import check_number, check_whole
from graphrec_torch.evaluation.holdout import Progress
from graphrec_torch.tuning.objectives import Objective

if TYPE_CHECKING:
    import optuna

SURVEY = 0.4  # the share of the trials that Optuna places
STEPS = 0.2, 0.03  # the spread of the first and of the last step
ELITE = 0.1  # the share of the trials whose centre is tried last
USUAL_SECONDS = 300  # what full effort takes on two cores, at about a million pairs


@dataclass(frozen=True)
class Budget:
    """So many trials, of which none but the first starts after `seconds`."""

    trials: int
    seconds: float | None
    seed: int
    on_trial: Callable[[], object] = lambda: None
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        check_whole("trials", self.trials, 1)
        check_whole("seed", self.seed, 0, 2**32 - 1)
        if self.seconds is not None:
            check_number("seconds", self.seconds, 0)

    @property
    def effort(self) -> float:
        """Less time means smaller samples and fewer eigenvectors, which no clock can cut short."""
        return 1 if self.seconds is None else min(self.seconds / USUAL_SECONDS, 1)

    def seconds_left(self) -> float | None:
        if self.seconds is None:
            return None
        return max(self.started + self.seconds - time.monotonic(), 0)


def counter(progress: Progress | None, trials: int) -> Callable[[], object]:
    """Each call reports one more trial as done."""
    done = itertools.count(1)
    return lambda: progress and progress(min(next(done), trials), trials)


def search(
    objective: Objective,
    variant: Callable[[Sequence[float]], Algorithm],
    dimensions: int,
    budget: Budget,
) -> Algorithm:
    """The best variant found: Optuna surveys the cube, and then steps go on from the best point.

    Optuna's sampler alone tends to settle early on a ridge. The best single trial owes some of its
    lead to luck, so the centre of the best few is preferred unless it does worse than all of them.
    """
    merit, rng = functools.cache(objective), np.random.default_rng(budget.seed)
    surveyed = max(round(SURVEY * budget.trials), 1)
    study = _study(surveyed, budget.seed)
    tried: list[tuple[float, list[float]]] = []

    def best(count: int) -> list[list[float]]:
        return [point for _, point in sorted(tried, key=lambda one: -one[0])[:count]]

    for number in range(budget.trials):
        if number < surveyed:
            trial = study.ask()
            point = [trial.suggest_float(str(axis), 0, 1) for axis in range(dimensions)]
            study.tell(trial, merit(variant(point)))
        else:
            point = _step(
                best(4 * dimensions), (number - surveyed) / (budget.trials - surveyed), rng
            )
        tried.append((merit(variant(point)), point))
        budget.on_trial()
        if budget.seconds_left() == 0:
            break
    elite = best(max(round(ELITE * len(tried)), 1))
    centre = variant(np.mean(elite, 0).tolist())
    return centre if merit(centre) >= merit(variant(elite[-1])) else variant(elite[0])


def _study(trials: int, seed: int) -> "optuna.Study":
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):  # some versions call this experimental
            sampler = optuna.samplers.TPESampler(
                n_startup_trials=max(trials // 2, 4), multivariate=True, seed=seed
            )
        return optuna.create_study(direction="maximize", sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _step(leaders: list[list[float]], spent: float, rng: np.random.Generator) -> list[float]:
    """A point near the best. The gap between two leaders points along their ridge."""
    first, second = rng.choice(leaders, 2)
    spread = STEPS[0] * (STEPS[1] / STEPS[0]) ** spent
    jitter = rng.normal(0, spread, len(first)) * (rng.random(len(first)) < 0.5)
    return (leaders[0] + 0.6 * (first - second) + jitter).clip(0, 1).tolist()
