"""Moments and lengths of time, as settings give them."""

import re
from datetime import date, timedelta

import pandas as pd

from graphrec_torch.data.reading.times import parse_times
from graphrec_torch.errors import InputError

Moment = str | date | int
Duration = str | timedelta
SECONDS = {"y": 365 * 86_400, "w": 7 * 86_400, "d": 86_400, "h": 3_600, "min": 60, "s": 1}
_WORDS = {"year": "y", "week": "w", "day": "d", "hour": "h", "minute": "min", "second": "s"}
_LONGEST = 200 * SECONDS["y"]


def parse_moment(name: str, moment: Moment) -> pd.Timestamp:
    """A time in UTC, read as a log's would be."""
    try:
        found = parse_times(pd.Series([str(moment)])).iloc[0]
    except InputError:
        found = pd.NaT
    if pd.isna(found):
        raise InputError(f"{name} must be a date such as 2010-01-31, not {moment!r}.")
    return found


def parse_duration(name: str, duration: Duration) -> float:
    """Seconds. A bare number is refused, since it could count any unit."""
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else 0
    match = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?) *(s|[a-z]+?)s?", str(duration).lower())
    if isinstance(duration, str) and match:
        seconds = float(match[1]) * SECONDS.get(_WORDS.get(match[2], match[2]), 0)
    if not 0 < seconds <= _LONGEST:
        raise InputError(
            f"{name} must be a length of time such as 7d, in {', '.join(SECONDS)}; "
            f"not {duration!r}."
        )
    return seconds
