"""Ways to cut a log into training and test rows.

A row goes to one side whole, so a held-out click takes its query edges with it. Each split's
`validation()` is the split that cuts the training rows in the same manner. It depends on the
settings alone, so that nothing about the test rows can reach a search for parameters.
A guest's rows, which have no user, stay in training unless they lie beyond a cut in time.
"""

from dataclasses import dataclass, replace
from datetime import date as Date
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from graphrec_torch.data.durations import parse_moment
from graphrec_torch.data.foreign import TableLike, as_frame, is_table
from graphrec_torch.data.log import as_log
from graphrec_torch.errors import InputError, check_choice, check_number, check_whole
from graphrec_torch.graph.vocabulary import Vocabulary

Parts = tuple[pd.DataFrame, pd.DataFrame]
# Of the rows, for tests and validation alike: how fast a trend should fade depends on the horizon.
LATEST_SHARE = 0.1


class Split(Protocol):
    def __call__(self, log: pd.DataFrame) -> Parts:
        """The training rows and the test rows."""

    def validation(self) -> "Split":
        """The split that cuts a validation part out of the training rows."""


class Cut(NamedTuple):
    """The rows of the graph, the test rows, and the test users' histories if those lie elsewhere.

    `searchable` has the rows that a search may see, where they are more than the graph's.
    """

    train: pd.DataFrame
    test: pd.DataFrame
    history: pd.DataFrame | None = None
    searchable: pd.DataFrame | None = None


@runtime_checkable
class GivesHistories(Protocol):
    def with_histories(self, log: pd.DataFrame) -> Cut: ...


@dataclass(frozen=True)
class RandomSplit:
    """Holds out a share of the distinct user-item pairs, overall or of each user's.

    All rows of a pair go to one side, and the order of the rows does not matter. With `per_user`,
    each user keeps at least one pair. A pair's chance grows with its item's degree^`tilt`.
    """

    share: float = 0.1
    seed: int = 0
    per_user: bool = False
    tilt: float = 0.0

    def __post_init__(self) -> None:
        check_share(self.share)
        check_whole("seed", self.seed, 0)
        check_choice("split.per_user", self.per_user, (True, False))
        check_number("split.tilt", self.tilt, -1, 1)

    def __call__(self, log: TableLike) -> Parts:
        log = as_log(log, timestamp=False)
        users, items = codes(log["user_id"]), codes(log["item_id"])
        width = items.max(initial=0) + 2  # the last column stands for no item
        pairs, pair_of_row = np.unique(users * width + items % width, return_inverse=True)
        clicked = np.flatnonzero(np.bincount(pair_of_row[is_click(log, items) & (users >= 0)]))
        rng = np.random.default_rng(self.seed)
        groups = pairs[clicked] // width if self.per_user else np.zeros_like(clicked)
        shuffled = rng.permutation(len(clicked))
        if self.tilt:  # the least of exponential draws falls to each in proportion to its rate
            columns = pairs[clicked] % width
            rates = np.bincount(columns)[columns] ** float(self.tilt)
            shuffled = np.argsort(rng.exponential(1 / rates))
        shuffled = shuffled[np.argsort(groups[shuffled], kind="stable")]
        sizes = np.bincount(groups)
        # Rounding at random gives users with few pairs their fair chance of a test pair.
        quota = np.floor(sizes * self.share + (rng.random(len(sizes)) if self.per_user else 0.5))
        rank = np.arange(len(clicked)) - (sizes.cumsum() - sizes)[groups]
        held = np.zeros(len(pairs), bool)
        held[clicked[shuffled]] = rank < np.minimum(quota, sizes - 1)[groups]
        return two_sides(log, held[pair_of_row], self, "Use a larger log or a larger split.share.")

    def validation(self) -> "RandomSplit":
        return self

    def __str__(self) -> str:
        whose = "each user's" if self.per_user else "the"
        tilt = f", tilted by degree^{self.tilt:g}" if self.tilt else ""
        return f"a random {self.share * 100:g}% of {whose} pairs{tilt}, seed {self.seed}"


@dataclass(frozen=True)
class TimeSplit:
    """Tests on the rows from a `date` on, after the first `days`, or on the latest `share`.

    Days are calendar days in UTC. Rows with the same time are always on the same side.
    """

    date: str | Date | int | None = None
    days: float | None = None
    share: float | None = None

    def __post_init__(self) -> None:
        if [self.date, self.days, self.share].count(None) != 2:
            raise InputError(
                "A split by time needs exactly one of split.date, split.days and split.share."
            )
        if self.date is not None:
            parse_moment("split.date", self.date)
        if self.days is not None:
            check_number("split.days", self.days, 0, 100_000)
        if self.share is not None:
            check_share(self.share)

    def __call__(self, log: TableLike) -> Parts:
        log = as_log(log, timestamp=True)
        times = log["timestamp"]
        if self.share is not None:
            cut = times.quantile(1 - self.share, interpolation="higher")
            cut = times[times > cut].min() if cut == times.min() else cut
        elif self.days is not None:
            cut = times.dt.floor("D").min() + pd.Timedelta(days=self.days)
        else:
            cut = parse_moment("split.date", self.date or 0)
        span = f"The log's times run from {times.min()} to {times.max()}; cut between them."
        return two_sides(log, (times >= cut).to_numpy(), self, span)

    def validation(self) -> "TimeSplit":
        return TimeSplit(share=self.share or LATEST_SHARE)

    def __str__(self) -> str:
        if self.share is not None:
            return f"the latest {self.share * 100:g}% of the rows"
        if self.days is not None:
            return f"the rows after the first {self.days:g} days"
        return f"the rows from {self.date} on"


@dataclass(frozen=True)
class LeaveLastOut:
    """Tests on each user's last click: one pair, which `seed` chooses where several are tied.

    The other tied clicks stay in training, and so does a user who would have no click left. Rows
    without a click go to the test side from that time on, since they may tell of the last one.

    With `withhold_previous`, as in the papers on sequences, the click before the last is in the
    user's history but not in the graph. A search may validate on it.
    """

    seed: int = 0
    withhold_previous: bool = False

    def __post_init__(self) -> None:
        check_whole("seed", self.seed, 0)
        check_choice("split.withhold_previous", self.withhold_previous, (True, False))

    def __call__(self, log: TableLike) -> Parts:
        return self.with_histories(log)[:2]

    def with_histories(self, log: TableLike) -> Cut:
        rest, test = self._without_last(log)
        if not self.withhold_previous:
            return Cut(rest, test)
        return Cut(self._without_last(rest)[0], test, history=rest, searchable=rest)

    def _without_last(self, log: TableLike) -> Parts:
        log = as_log(log, timestamp=True)
        users, items, times = codes(log["user_id"]), codes(log["item_id"]), log["timestamp"]
        clicked = is_click(log, items) & (users >= 0)
        clicks = times.where(clicked).groupby(users)
        last = clicks.transform("max").array
        if not (clicks.transform("min").array < last).any():
            raise InputError(f"Holding out {self} needs users with clicks at two different times.")
        late = times.array >= last

        # Pairs are numbered in sorted order, so that the order of the rows does not matter.
        pairs = np.unique(users * (items.max() + 2) + items + 1, return_inverse=True)[1]
        draws = np.random.default_rng(self.seed).permutation(pairs.max() + 1)
        draws[pairs[clicked & ~late]] -= len(draws)  # a repeated item tests nothing, so it loses
        lots = pd.Series(draws[pairs]).where(clicked & late)
        held = late & (~clicked | (lots == lots.groupby(users).transform("max")).to_numpy())
        held &= np.isin(users, users[clicked & ~held])
        return two_sides(log, held, self, "It needs users with two clicks.")

    def validation(self) -> "LeaveLastOut":
        return self

    def __str__(self) -> str:
        previous = ", with the one before it kept out of the graph" * self.withhold_previous
        return f"each user's last click{previous} (seed {self.seed})"


class GivenTest:
    """Trains on the whole log, and tests on another. `history` has the test users' own rows."""

    def __init__(self, test: TableLike, history: TableLike | None = None) -> None:
        self.test = as_frame(test)
        self.history = None if history is None else as_frame(history)

    def __call__(self, log: TableLike) -> Parts:
        return as_frame(log), self.test

    def validation(self) -> RandomSplit:
        return RandomSplit()

    def __str__(self) -> str:
        return "the given test rows" + ", from the given histories" * (self.history is not None)


def repeated(split: Split, count: int) -> list[Split]:
    """A random split with `count` seeds in a row. Any other split can be made only once."""
    check_whole("repeats", count, 1, 1000)
    check_split(split)
    if isinstance(split, RandomSplit):
        return [replace(split, seed=split.seed + number) for number in range(count)]
    if count > 1:
        raise InputError(
            f"repeats={count} needs a random split, but this one always holds out {split}. "
            "Set repeats=1, or split at random."
        )
    return [split]


def check_split(split: object) -> None:
    if isinstance(split, type) or not (callable(split) and hasattr(split, "validation")):
        given = "a DataFrame" if is_table(split) else repr(split)
        raise InputError(f"Give a split such as RandomSplit() or GivenTest(rows), not {given}.")


def codes(ids: pd.Series) -> np.ndarray:
    """Each id's position in sorted order, or -1 where it is missing."""
    return Vocabulary.encode(ids)[1].astype(np.int64)


def is_click(log: pd.DataFrame, items: np.ndarray) -> np.ndarray:
    """Which rows have an item that was not rated too low. `items` is -1 where there is none."""
    liked = log["liked"].astype("boolean").to_numpy(bool, na_value=True) if "liked" in log else True
    return (items >= 0) & liked


def two_sides(log: pd.DataFrame, held: np.ndarray, split: Split, way_out: str) -> Parts:
    if not held.any() or held.all():
        side = "training" if held.any() else "test"
        raise InputError(f"Holding out {split} leaves no {side} rows. {way_out}")
    return log[~held], log[held]


def check_share(share: float) -> None:
    check_number("split.share", share, 0, 1)
    if share in (0, 1):
        raise InputError(f"split.share must be above 0 and below 1, not {share!r}.")
