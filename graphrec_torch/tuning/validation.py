"""The validation part of the training data, and what an algorithm achieves on it."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.data.reading.columns import NoColumnError
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.holdout import Holdout
from graphrec_torch.evaluation.measurement import Measurement
from graphrec_torch.evaluation.metrics import Metric
from graphrec_torch.evaluation.splits import (
    LATEST_SHARE,
    GivenTest,
    RandomSplit,
    Split,
    TimeSplit,
    check_split,
)
from graphrec_torch.formula.hops import Hops
from graphrec_torch.tuning.folds import TrainingData

SAMPLE = 16_000  # the most users to validate on, by default
# Clicks come in bursts, and a random cut leaves the rest of a burst in the history. That makes rare
# items easier to predict than they will be. benchmarks/tilt.py measures the correction.
TILT = 0.1
RETURNING_USERS = 150  # in each of three cuts by time; with fewer, they are too noisy a default


@dataclass(frozen=True, eq=False)
class Validation:
    """One cut of the training data, or a few if it has few users.

    `effort` scales the work that a search may spend on it; see `Budget.effort`.
    `why_random` says why the default did not cut by time.
    """

    folds: list[Holdout]
    metric: Metric
    split: Split
    seed: int
    effort: float = 1
    why_random: str = ""

    @classmethod
    def of(
        cls,
        training: TrainingData,
        split: Split | None,
        metric: Metric,
        sample: int,
        seed: int,
        effort: float = 1,
        exclude_seen: bool = True,
    ) -> "Validation":
        """Cut by `split`. Without one, cut off the latest rows, or else random pairs."""

        def cut(split: Split) -> Validation:
            folds = training.folds(split, sample, seed, exclude_seen)
            return cls(folds, metric, split, seed, effort)

        if split is not None:
            check_split(split)
            return cut(split)
        try:
            by_time = cut(TimeSplit(share=LATEST_SHARE))
        except NoColumnError:
            why = "The data has no times."
        except InputError as error:
            why = str(error)
        else:
            if (users := len(by_time.folds[0].users)) >= min(RETURNING_USERS, sample):
                return by_time
            why = f"Only {users} users return in {by_time.split}."
        return replace(cut(RandomSplit(seed=seed, tilt=TILT)), why_random=why)

    @property
    def hops(self) -> Hops:
        """The first fold's graph, which stands for all where only its size matters."""
        return self.folds[0].hops

    @property
    def users(self) -> int:
        return sum(len(fold.users) for fold in self.folds)

    @property
    def can_rerank(self) -> bool:
        """Whether it tests what a `Reranking` scores: the graph's own users, on unseen items."""
        return self.folds[0].exclude_seen and not self.folds[0].has_own_histories

    def narrowed(self, users: float) -> Self:
        """The same cuts, with about so many users at most."""
        if users >= self.users:
            return self
        each = max(int(users) // len(self.folds), 1)
        return replace(self, folds=[fold.sample(each, self.seed) for fold in self.folds])

    def measure(self, algorithm: Algorithm) -> float:
        """The metric itself, as a mean over the cuts."""
        return fmean(fold.measure(algorithm, self.metric)[self.metric] for fold in self.folds)

    def objective(self, algorithm: Algorithm) -> float:
        """What a search maximises, with the lists ranked over all items."""
        metrics = self.metric.neighbours()
        return self.objective_from([fold.measure(algorithm, metrics) for fold in self.folds])

    def objective_from(self, measurements: list[Measurement]) -> float:
        """The metric's mean over the cuts and over nearby k, which is less noisy than at one k.

        Its sign makes higher better.
        """
        mean = fmean(found.value for one in measurements for found in one.estimates.values())
        return mean if self.metric.higher_is_better else -mean

    def __str__(self) -> str:
        cuts = f" in {len(self.folds)} cuts" if len(self.folds) > 1 else ""
        why = f". Not by time: {self.why_random}" if self.why_random else ""
        repeats = "" if self.folds[0].exclude_seen else ", repeats included"
        return f"{self.split}{repeats}; {self.users:,} users{cuts}{why}"


def mirrored(test_split: Split) -> Split | None:
    """The split that cuts as `test_split` does. None for given rows, whose origin is unknown."""
    return None if isinstance(test_split, GivenTest) else test_split.validation()
