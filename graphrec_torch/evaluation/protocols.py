"""Which test suits the data when none is asked for, and which kind of test given rows are."""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphrec_torch.data.datasets import Dataset
from graphrec_torch.data.log import as_log
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.data import as_rows
from graphrec_torch.evaluation.sessions import SessionSplit
from graphrec_torch.evaluation.splits import (
    LATEST_SHARE,
    GivenTest,
    LeaveLastOut,
    RandomSplit,
    Split,
    TimeSplit,
    codes,
    is_click,
)
from graphrec_torch.graph.graph import Graph
from graphrec_torch.graph.vocabulary import Vocabulary

BY_TIME = TimeSplit(share=LATEST_SHARE)
FEWEST_RETURNING = 10  # users; with fewer, a cut by time measures nothing


class Published(NamedTuple):
    """How a named set is tested. Its own test file, where that is at hand, replaces `split`."""

    split: Split
    exclude_seen: bool = True


PUBLISHED = {
    **dict.fromkeys(("example", "ml-100k", "ml-1m", "ml-20m"), Published(RandomSplit())),
    "amazon-beauty": Published(LeaveLastOut(withhold_previous=True)),
    "bestbuy-xbox": Published(TimeSplit("2011-10-18")),
    "diginetica-sessions": Published(SessionSplit(), exclude_seen=False),
    "lastfm": Published(TimeSplit("2010-01-01")),
    "movietweetings": Published(TimeSplit("2013-08-19")),
    "online-retail": Published(TimeSplit("2011-11-26")),
}


def published(data: pd.DataFrame | Graph) -> Published | None:
    """The protocol of a named set's whole log. A part of it is a log like any other."""
    if isinstance(data, Graph) or data.attrs.get("source", {}).get("rows") != len(data):
        return None
    return PUBLISHED.get(data.attrs.get("dataset", ""))


def excludes_seen(data: pd.DataFrame | Graph, asked: bool | None) -> bool:
    usual = published(data)
    return (usual is None or usual.exclude_seen) if asked is None else asked


def own_test(dataset: Dataset) -> GivenTest | None:
    return None if dataset.test is None else GivenTest(dataset.test, dataset.histories)


def default_split(
    data: pd.DataFrame | Graph,
    seed: int = 0,
    exclude_seen: bool = True,
    new_users: bool = False,
    share: float = LATEST_SHARE,
) -> Split:
    """A named set's protocol, or else the latest `share` of the rows, or else random pairs."""
    if usual := published(data):
        split = usual.split
        return replace(split, seed=seed) if isinstance(split, RandomSplit | LeaveLastOut) else split
    rows, by_time, at_random = as_rows(data), TimeSplit(share=share), RandomSplit(share, seed)
    if not _has_times(rows):
        return at_random
    try:
        train, test = by_time(rows)
    except InputError as error:
        why = str(error)
    else:
        if new_users or (users := _returning(train, test, exclude_seen)) >= FEWEST_RETURNING:
            return by_time
        why = (
            f"Only {users} users return with something to find in {by_time}. For sessions or "
            "sequences, use split.by=sessions or split.by=last."
        )
    warnings.warn(
        f"Splitting at random, which can overstate accuracy, and not by time: {why}", stacklevel=3
    )
    return at_random


def kind_of(given: GivenTest, train: pd.DataFrame | Graph) -> Split:
    """A split that makes a test like the given one. It is all that a search may know of that."""
    unknown = GivenTest(given.test[:0])
    if given.history is None and not _has_times(given.test):
        return unknown
    rows = as_rows(train)
    if (trained := _times(rows)) is None:
        return unknown
    if given.history is not None:
        ours, theirs = (Vocabulary.encode(as_log(r)["user_id"])[0] for r in (rows, given.history))
        are_known = np.mean(ours.find(theirs.array) >= 0) > 0.5
        return LeaveLastOut(withhold_previous=True) if are_known else SessionSplit()
    tested = _times(given.test)
    is_later = tested is not None and tested.min() >= trained.max() > trained.min()
    return BY_TIME if is_later else unknown


def _has_times(rows: pd.DataFrame) -> bool:
    log = as_log(rows)
    return "timestamp" in log and bool(log["timestamp"].notna().any())


def _times(rows: pd.DataFrame) -> pd.Series | None:
    try:
        return as_log(rows, timestamp=True)["timestamp"]
    except InputError:
        return None


def _returning(train: pd.DataFrame, test: pd.DataFrame, exclude_seen: bool) -> int:
    """How many users have training rows, and a test click that counts."""
    log = pd.concat([train, test])
    users, items = codes(log["user_id"]), codes(log["item_id"])
    early, clicked = np.arange(len(log)) < len(train), is_click(log, items) & (users >= 0)
    counts = clicked & ~early
    if exclude_seen:
        pairs = pd.Series(users * (items.max() + 1) + items)
        counts &= ~pairs.isin(pairs[clicked & early]).to_numpy()
    return int(np.isin(np.unique(users[counts]), users[early]).sum())
