"""The next-item test on sessions that the graph has never seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphrec_torch.data.foreign import TableLike
from graphrec_torch.data.log import as_log
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.splits import Cut, Parts, check_share, codes, is_click, two_sides

MOST_PREFIXES = 50  # of one session, the longest; all of them would grow with its length squared


@dataclass(frozen=True)
class SessionSplit:
    """Holds out the `share` of users who began last, and tests each prefix on its next click.

    Of users who began together, those with the higher ids go. Each prefix is a test user of its
    own, "ID#N" for the one before the session's Nth time of clicking.
    """

    share: float = 0.1

    def __post_init__(self) -> None:
        check_share(self.share)

    def __call__(self, log: TableLike) -> Parts:
        """The training rows, and the held-out sessions whole."""
        log = as_log(log, timestamp=True)
        users = codes(log["user_id"])
        began = log["timestamp"].groupby(users).min().drop(-1, errors="ignore")
        latest = began.sort_values(kind="stable").index[round(len(began) * (1 - self.share)) :]
        return two_sides(log, np.isin(users, latest), self, "Use a larger log or split.share.")

    def with_histories(self, log: TableLike) -> Cut:
        train, held = self(log)
        held = held.reset_index(drop=True)
        rows = pd.DataFrame({"session": codes(held["user_id"]), "time": held["timestamp"]})
        clicks = rows[is_click(held, codes(held["item_id"]))]
        steps = clicks.drop_duplicates().sort_values(["session", "time"])
        numbers = steps.groupby("session").cumcount() + 1
        names = held["user_id"].loc[steps.index].astype(str) + "#" + numbers.astype(str)
        steps = steps.assign(name=names)[numbers > 1].groupby("session").tail(MOST_PREFIXES)
        if steps.empty:
            raise InputError(f"Holding out {self} needs users with clicks at two different times.")
        pairs = rows.reset_index(names="row").merge(steps, on="session", suffixes=("", "_tested"))

        def renamed(chosen: pd.DataFrame) -> pd.DataFrame:
            taken = held.take(chosen["row"].to_numpy()).reset_index(drop=True)
            return taken.assign(user_id=chosen["name"].array)

        ahead, tested = pairs["time"] < pairs["time_tested"], pairs["time"] == pairs["time_tested"]
        return Cut(train, renamed(pairs[tested]), renamed(pairs[ahead]))

    def validation(self) -> "SessionSplit":
        return self

    def __str__(self) -> str:
        return f"each next click in the latest {self.share * 100:g}% of the sessions"
