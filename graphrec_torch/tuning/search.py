"""A search for the best point of the unit cube, within a budget. It knows nothing of graphs."""

import functools
import itertools
import logging
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self, TypeVar

import numpy as np

from graphrec_torch.errors import check_number, check_whole
from graphrec_torch.recommender.arguments import Progress

if TYPE_CHECKING:
    import optuna

Variant = TypeVar("Variant", bound=Hashable)
Point = list[float]

GLOBAL_SHARE = 0.4  # of the trials, which Optuna places; the others are local steps
PARENTS_PER_AXIS = 4  # a step's direction comes from so many of the best points, for each axis
DIFFERENCE_WEIGHT = 0.6  # the F of differential evolution
FIRST_NOISE, LAST_NOISE = 0.2, 0.03  # a step's standard deviation, which shrinks geometrically
ELITE_SHARE = 0.1  # of the trials: the best ones, whose centre is tried last
FULL_EFFORT_SECONDS = 300  # what a whole search takes on two cores, at about a million pairs
KEPT_FOR_TRIALS = 0.25  # of the seconds, however long the objective took to prepare
STUDY_NAME = "graphrec-torch search"


@dataclass(frozen=True)
class Budget:
    """So many trials. After `seconds` from `started`, no further one starts."""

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
        """A factor of at most 1 for the limits in `costs`.

        The clock is read only between trials. To keep to few seconds, the steps that cannot be
        interrupted must be smaller from the start: they get fewer users and fewer eigenvectors.
        """
        return 1 if self.seconds is None else min(self.seconds / FULL_EFFORT_SECONDS, 1)

    def seconds_left(self) -> float | None:
        if self.seconds is None:
            return None
        return max(self.started + self.seconds - time.monotonic(), 0)

    def after_preparation(self) -> Self:
        """This budget, extended if need be. A preparation is wasted if no trials follow it."""
        if not self.seconds:
            return self
        elapsed = time.monotonic() - self.started
        return replace(self, seconds=max(self.seconds, elapsed + KEPT_FOR_TRIALS * self.seconds))


def trial_counter(progress: Progress | None, trials: int) -> Callable[[], object]:
    """Each call reports one more trial as done."""
    done = itertools.count(1)
    return lambda: progress and progress(min(next(done), trials), trials)


def search(
    objective: Callable[[Variant], float],
    variant: Callable[[Sequence[float]], Variant],
    dimensions: int,
    budget: Budget,
) -> Variant:
    """The variant with the highest objective that was found. `variant` makes one from a point.

    Optuna's TPE sampler explores the whole cube. It tends to settle early on a ridge, so local
    steps from the best point follow. The best single trial owes some of its lead to luck, so the
    centre of the best few is preferred, unless it does worse than all of them.
    """
    value, rng = functools.cache(objective), np.random.default_rng(budget.seed)
    global_trials = max(round(GLOBAL_SHARE * budget.trials), 1)
    study = _study(global_trials, budget.seed)
    tried: list[tuple[float, Point]] = []

    def best(count: int) -> list[Point]:
        return [point for _, point in sorted(tried, key=lambda one: -one[0])[:count]]

    for number in range(budget.trials):
        if number < global_trials:
            trial = study.ask()
            point = [trial.suggest_float(str(axis), 0, 1) for axis in range(dimensions)]
            study.tell(trial, value(variant(point)))
        else:
            done = (number - global_trials) / (budget.trials - global_trials)
            point = _local_step(best(PARENTS_PER_AXIS * dimensions), done, rng)
        tried.append((value(variant(point)), point))
        budget.on_trial()
        if budget.seconds_left() == 0:
            break
    elite = best(max(round(ELITE_SHARE * len(tried)), 1))
    centre = variant(np.mean(elite, 0).tolist())
    return centre if value(centre) >= value(variant(elite[-1])) else variant(elite[0])


def _local_step(parents: list[Point], done: float, rng: np.random.Generator) -> Point:
    """A step of differential evolution from the best parent, with noise on about half the axes.

    Good points tend to lie on a ridge, so the difference between two of them follows it.
    `done` is the share of the local steps that have been taken.
    """
    first, second = rng.choice(parents, 2)
    deviation = FIRST_NOISE * (LAST_NOISE / FIRST_NOISE) ** done
    noise = rng.normal(0, deviation, len(first)) * (rng.random(len(first)) < 0.5)
    return (parents[0] + DIFFERENCE_WEIGHT * (first - second) + noise).clip(0, 1).tolist()


def _study(trials: int, seed: int) -> "optuna.Study":
    import optuna  # an extra, so it is imported on first use

    logging.getLogger(optuna.storages.InMemoryStorage.__module__).addFilter(_is_of_another_study)
    at_random = max(trials // 2, 4)
    sampler = optuna.samplers.TPESampler(n_startup_trials=at_random, multivariate=True, seed=seed)
    return optuna.create_study(study_name=STUDY_NAME, direction="maximize", sampler=sampler)


def _is_of_another_study(record: logging.LogRecord) -> bool:
    """Optuna announces each new study. This hides ours, and leaves the user's own as they are."""
    return STUDY_NAME not in record.getMessage()
