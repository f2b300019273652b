"""Optuna's search over the unit cube, within a budget."""

import functools
import itertools
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.errors import check_number, check_whole
from graphrec_torch.evaluation.holdout import Progress
from graphrec_torch.tuning.objectives import Objective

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
    """The best variant found.

    The best single trial owes some of its lead to luck. The centre of the best few owes less, so
    it is preferred unless it does worse than all of them.
    """
    import optuna
    from optuna.exceptions import ExperimentalWarning

    merit = functools.cache(objective)
    points: list[list[float]] = []
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            sampler = optuna.samplers.TPESampler(
                n_startup_trials=max(budget.trials // 5, 4), multivariate=True, seed=budget.seed
            )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        while not points or (len(points) < budget.trials and budget.seconds_left() != 0):
            trial = study.ask()
            points.append([trial.suggest_float(str(axis), 0, 1) for axis in range(dimensions)])
            study.tell(trial, merit(variant(points[-1])))
            budget.on_trial()
    finally:
        optuna.logging.set_verbosity(verbosity)
    points.sort(key=lambda point: -merit(variant(point)))
    elite = points[: max(round(ELITE * len(points)), 1)]
    centre = variant(np.mean(elite, 0).tolist())
    return centre if merit(centre) >= merit(variant(elite[-1])) else variant(elite[0])
