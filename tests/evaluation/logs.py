"""Small logs for the tests of evaluation."""

import numpy as np
import pandas as pd

from tests.cases import search_log


def pairs(text, **columns):
    """A log from words such as `a1`: user a clicked item 1."""
    words = text.split()
    ids = {"user_id": [word[0] for word in words], "item_id": [word[1:] or None for word in words]}
    return pd.DataFrame(ids | columns)


def words(log):
    return sorted(log["user_id"] + log["item_id"].fillna(""))


def timed_log(seed=0, **sizes):
    """A search log over 20 days, with many equal times."""
    log = search_log(seed, **{"rows": 500} | sizes)
    days = np.random.default_rng(seed).integers(0, 20, len(log))
    return log.assign(timestamp=pd.Timestamp("2011-02-01") + pd.to_timedelta(days, unit="D"))


def clicked(log):
    """Each user's set of items."""
    return log.dropna(subset="item_id").groupby("user_id")["item_id"].agg(set).to_dict()


def new_items(train, test):
    """The new test items of each user who has some, and has training rows."""
    known, seen = set(train.dropna(subset=["item_id", "query"], how="all").user_id), clicked(train)
    new = {user: items - seen.get(user, set()) for user, items in clicked(test).items()}
    return {user: items for user, items in new.items() if items and user in known}
