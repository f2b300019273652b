"""From the cells of a log, by role, to its checked columns."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec_torch.data.reading.cells import STRING, CellError, refuse, spelling, to_numbers
from graphrec_torch.data.reading.columns import Column, setting
from graphrec_torch.data.reading.formats import TEXT, Adjacency, Delimited
from graphrec_torch.data.reading.tables import Table
from graphrec_torch.data.reading.times import join_clock, join_date, parse_times
from graphrec_torch.errors import InputError
from graphrec_torch.output.tables import NULL_WORDS

ID_COLUMNS = {"user": "user_id", "item": "item_id", "query": "query"}
DATE_PIECES = ("year", "month", "day")
_TOTAL = r"(?i)(?:.* )?(?:(?:sub)?totals?|sum):?"
Missing = str | Sequence[str] | None
"""The words for an empty cell, in place of the usual ones."""


def missing_words(missing: Missing) -> list[str] | None:
    if isinstance(missing, str | int | float):
        return [str(missing)]
    return None if missing is None else [str(word) for word in missing]


def without_null_words(
    table: Table, role: str, missing: Missing
) -> tuple[pa.ChunkedArray, dict[str, int]]:
    """A role's cells with the words for an empty cell made null, and how often each stood there.

    The usual words count only where they are bare, in a text file. Named ones count everywhere.
    """
    cells, named = table.cells[role], missing_words(missing)
    is_text = [isinstance(part.reader, Delimited | Adjacency) for part in table.parts]
    if named is None and not any(is_text):
        return cells, {}
    empty, start = spelling(cells, NULL_WORDS if named is None else named), 0
    for part, may_be_bare in zip(table.parts, is_text, strict=True):
        own, start = empty[start : start + part.rows], start + part.rows
        if named is None and not may_be_bare:
            own[:] = False
        elif named is None and isinstance(part.reader, Delimited) and own.any():
            quoted = own & part.reader.quoted(part.positions[role], NULL_WORDS)
            own &= ~quoted
            if role in ("user", "item") and quoted.sum() > 1:  # some programs quote every cell
                word = cells[start - part.rows + int(quoted.argmax())].as_py()
                warnings.warn(
                    f"{part.reader.source}: {word} is in quotes, so it is read as an id. "
                    f"If it marks an empty cell, set {setting('missing', word)}.",
                    stacklevel=3,
                )
    if not empty.any():
        return cells, {}
    cells = cells.cast(TEXT)
    counts = cells.filter(empty).value_counts().to_pylist()
    return pc.if_else(empty, None, cells), {each["values"]: each["counts"] for each in counts}


def warn_of_rounded_ids(ids: pd.Series, where: str) -> None:
    """Any text is an id, but some is more likely what a spreadsheet made of a long number."""
    if ids.dtype != STRING:
        return
    head = ids.iloc[:1000].dropna()
    if len(rounded := head[head.str.fullmatch(r"\d[.,]\d+E\+\d\d")]):
        warnings.warn(
            f"{where}: {rounded.iloc[0]} looks rounded by a spreadsheet, which merges ids. "
            "Export the column again, as text.",
            stacklevel=3,
        )


def find_totals(cells: Mapping[str, pd.Series], place: Callable[[int, str], str]) -> np.ndarray:
    """The positions of a spreadsheet's totals: rows whose only id is such a label."""
    found = [np.empty(0, np.int64)]
    for role, other in (("user", "item"), ("item", "user")):
        if (labels := cells[role]).dtype != STRING:
            continue
        bare = cells[other].isna() & (cells["query"].isna() if "query" in cells else True)
        rows = np.flatnonzero(bare)
        found.append(
            rows := rows[labels[bare].str.fullmatch(_TOTAL).to_numpy(bool, na_value=False)]
        )
        if len(rows):
            first, more = int(rows[0]), f", like {len(rows) - 1:,} more" * (len(rows) > 1)
            message = f"{labels.iloc[first]!r} has no {other}, and is left out as a total{more}."
            warnings.warn(f"{place(first, role)}: {message}", stacklevel=3)
        elif (
            role == "user"
            and re.fullmatch(_TOTAL, last := str(labels.iloc[-1]))
            and labels.eq(last).sum() == 1
        ):
            message = "has an item or a query, and is read as a user. Remove it if it is not."
            warnings.warn(f"{place(len(labels) - 1, role)}: {last!r} {message}", stacklevel=3)
    return np.concatenate(found)


def log_columns(
    cells: Mapping[str, pd.Series], timestamp: Column, time_format: str | None, decimal: str | None
) -> dict[str, pd.Series]:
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
        log["weight"] = _amounts(cells, "weight", decimal).fillna(1.0)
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
    """Refuse a first log of which a filter leaves nothing. An update may well be such."""
    source = log.attrs.get("source", {})
    if not source.get("rows") and (kinds := source.get("kinds")):
        raise InputError(
            f"data.events leaves nothing of {source['path'] or 'the log'}, whose kinds are "
            f"{', '.join(kinds)}. List some of those."
        )
    if source.get("rows_without_user") and log["user_id"].isna().all():
        raise InputError(
            f"No row of {source['path'] or 'the log'} has a user in column "
            f"{source['columns']['user']}. Name another with data.user."
        )
    if (highest := source.get("highest_rating")) is not None:
        min_rating = source["options"]["min_rating"]
        if not highest >= min_rating and not log.get("liked", pd.Series(True)).all():
            raise InputError(
                f"data.min_rating={min_rating} leaves nothing of {source['path'] or 'the log'}, "
                f"whose highest rating is {highest:g}. Lower it."
            )
