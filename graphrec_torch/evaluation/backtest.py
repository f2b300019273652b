"""A test on several periods in turn, each from all the rows that came before it."""

from dataclasses import dataclass
from itertools import pairwise

import pandas as pd
import pyarrow as pa

from graphrec_torch.data.foreign import TableLike
from graphrec_torch.data.log import as_log
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.evaluation.splits import LATEST_SHARE, Parts, TimeSplit, check_share, two_sides
from graphrec_torch.formula.strays import end_of_log

PERIOD_SHARE = 0.05  # of the rows, by default


@dataclass(frozen=True)
class Period:
    """Tests on the rows from `start` to just before `end`. Later rows are on neither side."""

    start: pd.Timestamp
    end: pd.Timestamp | None = None
    validation_share: float = LATEST_SHARE

    def __call__(self, log: TableLike) -> Parts:
        log = as_log(log, timestamp=True)
        log = log if self.end is None else log[log["timestamp"] < self.end]
        held = (log["timestamp"] >= self.start).to_numpy()
        return two_sides(log, held, self, "Use fewer periods, or another length.")

    def validation(self) -> TimeSplit:
        return TimeSplit(share=self.validation_share)

    def __str__(self) -> str:
        return f"{_text(self.start)} " + ("on" if self.end is None else f"to {_text(self.end)}")


@dataclass(frozen=True)
class Backtest:
    """The log's last `periods`, each of so many calendar `days` (UTC) or a `share` of the rows.

    `evaluate` tests on each in turn. Called as a split, it sets them all aside.
    """

    periods: int = 4
    days: int | None = None
    share: float | None = None

    def __post_init__(self) -> None:
        check_whole("split.periods", self.periods, 2, 1000)
        if self.days is not None:
            check_whole("The days of a period", self.days, 1, 100_000 // self.periods)
            if self.share is not None:
                raise InputError("A period has a number of days or a share of the rows, not both.")
            return
        check_share(PERIOD_SHARE if self.share is None else self.share)
        if self.periods * self._share >= 1:
            raise InputError(f"Holding out {self} leaves no training rows. Use fewer or shorter.")

    def splits(self, log: TableLike) -> list[Period]:
        """The periods, the earliest first."""
        times, left = as_log(log, timestamp=True)["timestamp"], range(self.periods, 0, -1)
        if self.days is None:
            starts = [times.quantile(1 - n * self._share, interpolation="higher") for n in left]
        else:
            last_day = end_of_log(pa.array(times)).floor("D")
            starts = [last_day - pd.Timedelta(days=n * self.days - 1) for n in left]
        share = self.validation().share or LATEST_SHARE
        return [Period(start, end, share) for start, end in pairwise([*starts, None])]

    def __call__(self, log: TableLike) -> Parts:
        return Period(self.splits(log)[0].start)(log)

    def validation(self) -> TimeSplit:
        return TimeSplit(share=self._share if self.days is None else LATEST_SHARE)

    @property
    def _share(self) -> float:
        return self.share or PERIOD_SHARE

    def __str__(self) -> str:
        length = f"{self.days} days" if self.days else f"{self._share * 100:g}% of the rows"
        return f"the last {self.periods} periods of {length} each"


def _text(moment: pd.Timestamp) -> str:
    return moment.strftime("%Y-%m-%d %H:%M:%S").removesuffix(" 00:00:00")
