"""From the cells of a log, by role, to its checked columns."""

import re
import warnings
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from graphrec_torch.data.reading.cells import STRING, CellError, refuse, to_numbers
from graphrec_torch.data.reading.columns import Column
from graphrec_torch.data.reading.times import join_clock, join_date, parse_times
from graphrec_torch.errors import InputError

ID_COLUMNS = {"user": "user_id", "item": "item_id", "query": "query"}
DATE_PIECES = ("year", "month", "day")
_TOTAL = r"(?i)(?:.* )?(?:(?:sub)?totals?|sum):?"
_DATABASE_NULLS = ("\\N", "NULL")


def with_missing(cells: pd.Series, missing: str) -> pd.Series:
    """Empty the cells that spell `missing`."""
    return cells.mask(cells.eq(missing).fillna(False)) if cells.dtype == STRING else cells


def warn_of_false_ids(ids: pd.Series, where: str) -> None:
    """Any text is an id, but some is more likely what an export made of a gap or a long number."""
    if ids.dtype != STRING:
        return
    for null in _DATABASE_NULLS:
        if count := int(ids.eq(null).sum()):
            warnings.warn(
                f"{where}: {null} is read as an id, in {count:,} of {len(ids):,} rows. "
                f"If it marks an empty cell, set data.missing='{null}'.",
                stacklevel=3,
            )
    head = ids.iloc[:1000].dropna()
    if len(rounded := head[head.str.fullmatch(r"\d[.,]\d+E\+\d\d")]):
        warnings.warn(
            f"{where}: {rounded.iloc[0]} looks rounded by a spreadsheet, which merges ids. "
            "Export the column again, as text.",
            stacklevel=3,
        )


def find_totals(cells: Mapping[str, pd.Series], place: Callable[[int, str], str]) -> np.ndarray:
    """The positions of a spreadsheet's totals: rows so labelled, with no item and no query."""
    users, bare = cells["user"], cells["item"].isna()
    if users.dtype != STRING:
        return np.empty(0, np.int64)
    if "query" in cells:
        bare &= cells["query"].isna()
    rows = np.flatnonzero(bare)
    rows = rows[users[bare].str.fullmatch(_TOTAL).to_numpy(bool, na_value=False)]
    if len(rows):
        first, more = int(rows[0]), f", like {len(rows) - 1:,} more" * (len(rows) > 1)
        message = f"{users.iloc[first]!r} has no item, and is left out as a total{more}."
        warnings.warn(f"{place(first, 'user')}: {message}", stacklevel=3)
    elif re.fullmatch(_TOTAL, last := str(users.iloc[-1])) and users.eq(last).sum() == 1:
        message = f"{last!r} has an item or a query, and is read as a user. Remove it if it is not."
        warnings.warn(f"{place(len(users) - 1, 'user')}: {message}", stacklevel=3)
    return rows


def log_columns(
    cells: Mapping[str, pd.Series], timestamp: Column, time_format: str | None, decimal: str | None
) -> dict[str, pd.Series]:
    users = cells["user"]
    missing = users.isna()
    if not pd.api.types.is_numeric_dtype(users):
        missing |= users.eq("").fillna(False).astype(bool)
    refuse(missing, users, "user", "where every row needs a user. Fill it in or remove the row.")
    log = {name: cells[role] for role, name in ID_COLUMNS.items() if role in cells}

    if (times := _time_cells(cells)) is not None:
        try:
            log["timestamp"] = parse_times(times, time_format)
        except CellError:
            if timestamp is not None or time_format is not None:
                raise
            log["timestamp"] = times
        if timestamp is True:
            refuse(log["timestamp"].isna(), times, "timestamp", "where this task needs a time.")
    if "weight" in cells:
        weights = _amounts(cells, "weight", decimal).fillna(1.0)
        refuse(weights < 0, cells["weight"], "weight", "is negative. Weights start from 0.")
        log["weight"] = weights
    return log


def _time_cells(cells: Mapping[str, pd.Series]) -> pd.Series | None:
    times = cells.get("timestamp")
    if times is None and all(piece in cells for piece in DATE_PIECES):
        times = join_date(*(cells[piece] for piece in DATE_PIECES))
    return join_clock(times, cells["time"]) if times is not None and "time" in cells else times


def _amounts(cells: Mapping[str, pd.Series], role: str, decimal: str | None) -> pd.Series:
    """Ratings or weights. Only a search without a click may go without."""
    numbers = to_numbers(cells[role], role, decimal)
    faulty = np.isinf(numbers) | (numbers.isna() & cells["item"].notna())
    refuse(faulty, cells[role], role, f"where the {role} must be a finite number.")
    return numbers


def liked(
    cells: Mapping[str, pd.Series], min_rating: float, decimal: str | None
) -> tuple[pd.Series, float]:
    """Which rows are not rated too low, and the highest rating."""
    ratings = _amounts(cells, "rating", decimal)
    return ~(ratings < min_rating), float(ratings.max())


def require_clicks(log: pd.DataFrame) -> None:
    """Refuse a first log of which `min_rating` leaves nothing. An update may well be such."""
    source = log.attrs.get("source", {})
    if (highest := source.get("highest_rating")) is not None:
        min_rating = source["options"]["min_rating"]
        if not highest >= min_rating and not log.get("liked", pd.Series(True)).all():
            raise InputError(
                f"data.min_rating={min_rating} leaves nothing of {source['path'] or 'the log'}, "
                f"whose highest rating is {highest:g}. Lower it."
            )
