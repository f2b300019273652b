"""Logs, titles and lists of ids, from files or DataFrames."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from graphrec_torch.data import columns
from graphrec_torch.data.cells import STRING, CellError, refuse, to_ids, to_numbers, to_series
from graphrec_torch.data.columns import Column, Role, find_columns, guess_names
from graphrec_torch.data.layout import Layout
from graphrec_torch.data.tables import FileOptions, Roles, read_table
from graphrec_torch.data.times import check_time_format, join_clock, join_date, parse_times
from graphrec_torch.errors import InputError, check_choice, check_number

_ID_COLUMNS = {"user": "user_id", "item": "item_id", "query": "query"}
_RENAMED = {**_ID_COLUMNS, "timestamp": "timestamp"}
_DATE_PIECES = ("year", "month", "day")


def read_log(
    path: str | PathLike[str],
    *,
    user: Column = None,
    item: Column = None,
    query: Column = None,
    timestamp: Column = None,
    rating: Column = None,
    weight: Column = None,
    min_rating: float | None = None,
    encoding: str = "utf-8",
    format: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
) -> pd.DataFrame:
    """Read a log as `user_id, item_id[, query, timestamp, weight, liked]`, one row an event.

    `path` is CSV or the like, Parquet, JSON Lines or adjacency lists; plain or compressed; a
    file, a folder or a glob. Columns are found by their usual names, or given by name or by
    position from 0. True requires a column, and False leaves it unread. `weight` is read only on
    request. Rows rated below `min_rating` are kept, with `liked` False. A timestamp column that
    was not asked for stays text if it has no single reading.

    `log.attrs["source"]` says which columns were used and how many rows were read.
    """
    roles = _log_roles(user, item, query, timestamp, rating, weight, min_rating)
    check_time_format(time_format)
    check_choice("data.decimal", decimal, (None, "point", "comma"))
    options = FileOptions(encoding, format, separator, header)
    table = read_table(path, roles, partial(_log_positions, roles), options, is_log=True)
    with _located(table.place):
        cells = {
            role: to_ids(column, role) if role in _ID_COLUMNS else to_series(column)
            for role, column in table.cells.items()
        }
        log = pd.DataFrame(_log_columns(cells, timestamp, time_format, decimal), copy=False)
        if timestamp is True and "timestamp" not in log:
            find_columns(_requiring_times(roles), table.names, str(path))
        if min_rating is not None:
            log["liked"] = _liked(cells, min_rating, decimal, str(path))
    log.attrs["source"] = {
        "path": str(path),
        "columns": _used(table.columns, log),
        "file_columns": table.names,
        "rows": len(log),
        "rows_below_min_rating": 0 if min_rating is None else int((~log["liked"]).sum()),
    }
    return log


def as_log(
    frame: pd.DataFrame,
    *,
    user: Column = None,
    item: Column = None,
    query: Column = None,
    timestamp: Column = None,
    rating: Column = None,
    weight: Column = None,
    min_rating: float | None = None,
    time_format: str | None = None,
) -> pd.DataFrame:
    """A DataFrame under the standard column names, found and checked as by `read_log`.

    Ids keep their types and other columns stay. One called `timestamp` is parsed only on request.
    `frame` is never changed, and is itself the result where there is nothing to do.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"A log must be a DataFrame, not {type(frame).__name__}. Read a file with read_log."
        )
    roles = _log_roles(user, item, query, timestamp, rating, weight, min_rating)
    names = [str(name) for name in frame.columns]
    found = find_columns(roles, names, "The log")
    cells = {role: frame.iloc[:, at] for role, at in found.items()}
    used = {role: names[at] for role, at in found.items()}
    renamed = {at: _RENAMED[role] for role, at in found.items() if role in _RENAMED}
    if timestamp is None and time_format is None and used.get("timestamp") == "timestamp":
        cells = {role: cells[role] for role in cells if role not in ("timestamp", *_DATE_PIECES)}
    with _located(
        lambda row, role: f"The log, row {frame.index[row]}, column {used.get(role, role)}"
    ):
        made = _log_columns(cells, timestamp, time_format, None)
        if min_rating is not None:
            made["liked"] = _liked(cells, min_rating, None, "the log")
    if timestamp is True and "timestamp" not in made:
        find_columns(_requiring_times(roles), names, "The log")

    made = {name: column for name, column in made.items() if name not in _ID_COLUMNS.values()}
    labels = [renamed.get(at, name) for at, name in enumerate(frame.columns)]
    # A column that only bears a role's name must not be taken for it.
    reserved = {*renamed.values(), *(["query"] if query is False else [])}
    keep = [at for at, name in enumerate(labels) if at in renamed or name not in reserved]
    if not made and labels == list(frame.columns) and len(keep) == len(labels):
        return frame
    return frame.set_axis(labels, axis=1).iloc[:, keep].assign(**made)


def read_titles(
    path: str | PathLike[str],
    *,
    item: Column = None,
    title: Column = None,
    encoding: str = "utf-8",
    format: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
) -> pd.Series:
    """Each id's title. With no header, these are the first two columns."""
    roles = {
        "item": Role(columns.TITLED, _required(item)),
        "title": Role(columns.TITLE, _required(title)),
    }
    options = FileOptions(encoding, format, separator, header)
    table = read_table(path, roles, partial(_title_positions, roles), options)
    with _located(table.place):
        ids = to_ids(table.cells["item"], "item")
        titles = to_ids(table.cells["title"], "title").astype(STRING)
        refuse(ids.isna() & titles.notna(), ids, "item", "where the title needs an id.")
        pairs = pd.DataFrame({"id": ids, "title": titles})
        new = titles.notna() & ~pairs.duplicated()
        refuse(new & ids.where(new).duplicated(), ids, "item", "has another title further up.")
    return pd.Series(titles[new].array, pd.Index(ids[new].array, name="item_id"), name="title")


def read_ids(
    path: str | PathLike[str],
    role: str | None = None,
    *,
    column: Column = None,
    encoding: str = "utf-8",
    format: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
) -> list[Any]:
    """The distinct ids of a one-column file, or of a table's "user" or "item" column, in order."""
    check_choice("role", role, (None, "user", "item"))
    usual = {"user": columns.USER, "item": columns.ITEM}
    tiers = usual[role] if role else [*columns.USER, *columns.ITEM]
    key = role or "user"
    roles = {key: Role([*tiers, *columns.ID], _required(column))}
    options = FileOptions(encoding, format, separator, header)
    table = read_table(path, roles, partial(_id_position, roles), options)
    with _located(table.place):
        ids = to_ids(table.cells[key], key)
        if key == "user" or ids.isna().all():  # a log's searches have no item
            refuse(ids.isna(), ids, key, "where an id is needed.")
    return ids.dropna().unique().tolist()


def _required(column: Column) -> Column:
    return True if column is None or column is False else column


def _log_roles(
    user: Column,
    item: Column,
    query: Column,
    timestamp: Column,
    rating: Column,
    weight: Column,
    min_rating: float | None,
) -> Roles:
    if min_rating is not None:
        check_number("data.min_rating", min_rating)
        rating = _required(rating)
    roles = {
        "user": Role(columns.USER, _required(user)),
        "item": Role(columns.ITEM, _required(item)),
        "query": Role(columns.QUERY, query),
        # Times may also come in pieces, so a missing column is refused only after reading.
        "timestamp": Role(columns.TIMESTAMP, None if timestamp is True else timestamp),
        "rating": Role(columns.RATING, False if rating is None else rating),
        "weight": Role(columns.WEIGHT, False if weight is None else weight),
    }
    if timestamp is None or timestamp is True:
        roles |= {piece: Role([frozenset([piece])]) for piece in (*_DATE_PIECES, "time")}
    return roles


def _requiring_times(roles: Roles) -> Roles:
    return {key: roles[key] for key in _ID_COLUMNS} | {"timestamp": Role(columns.TIMESTAMP, True)}


def _log_columns(
    cells: Mapping[str, pd.Series], timestamp: Column, time_format: str | None, decimal: str | None
) -> dict[str, pd.Series]:
    users = cells["user"]
    missing = users.isna()
    if not pd.api.types.is_numeric_dtype(users):
        missing |= users.eq("").fillna(False).astype(bool)
    refuse(missing, users, "user", "where every row needs a user. Fill it in or remove the row.")
    log = {name: cells[role] for role, name in _ID_COLUMNS.items() if role in cells}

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
    if times is None and all(piece in cells for piece in _DATE_PIECES):
        times = join_date(*(cells[piece] for piece in _DATE_PIECES))
    return join_clock(times, cells["time"]) if times is not None and "time" in cells else times


def _amounts(cells: Mapping[str, pd.Series], role: str, decimal: str | None) -> pd.Series:
    """Ratings or weights. Only a search without a click may go without."""
    numbers = to_numbers(cells[role], role, decimal)
    faulty = np.isinf(numbers) | (numbers.isna() & cells["item"].notna())
    refuse(faulty, cells[role], role, f"where the {role} must be a finite number.")
    return numbers


def _liked(
    cells: Mapping[str, pd.Series], min_rating: float, decimal: str | None, name: str
) -> pd.Series:
    ratings = _amounts(cells, "rating", decimal)
    if not (ratings >= min_rating).any():
        raise InputError(
            f"data.min_rating={min_rating} leaves nothing of {name}, "
            f"whose highest rating is {ratings.max():g}. Lower it."
        )
    return ~(ratings < min_rating)


def _used(found: dict[str, str], log: pd.DataFrame) -> dict[str, str]:
    used = {role: name for role, name in found.items() if role not in (*_DATE_PIECES, "time")}
    if "timestamp" in log and "timestamp" not in used:
        used["timestamp"] = ", ".join(found[piece] for piece in _DATE_PIECES)
    return used


def _log_positions(roles: Roles, layout: Layout, name: str) -> Roles:
    guessed = guess_names(layout.sample) or []
    first = [cells[0] for cells in layout.sample]
    # Adjacency lists of equal length look just like a table of ratings.
    may_be_lists = layout.separator == " " and len(set(first)) == len(first)
    if may_be_lists and guessed[2:] == ["rating"]:
        guessed = []
    taken = {str(role.asked) for key, role in roles.items() if role.is_named and key != "weight"}
    settled = dict(roles)
    for at, key in enumerate(guessed):
        if key and str(at) not in taken and any(roles[key].asked is free for free in (None, True)):
            settled[key] = replace(roles[key], asked=at)
    if not (settled["user"].is_named and settled["item"].is_named):
        lists = ", or set data.format=adjacency" if may_be_lists or layout.separator == "\t" else ""
        raise _unclear(name, layout, f"data.user=0 data.item=1{lists}")
    return settled


def _title_positions(roles: Roles, layout: Layout, name: str) -> Roles:
    if layout.width < 2:
        raise InputError(f"{name} has one column. Titles need two: the id and the title.")
    return {
        key: role if role.is_named else replace(role, asked=at)
        for at, (key, role) in enumerate(roles.items())
    }


def _id_position(roles: Roles, layout: Layout, name: str) -> Roles:
    [(key, role)] = roles.items()
    if role.is_named:
        return roles
    if any(any(cells[1:]) for cells in layout.sample):
        raise InputError(
            f"{name} has several columns and no header. "
            f"Give it one id a line, or a header that names the {key}_id column."
        )
    return {key: replace(role, asked=0)}


def _unclear(name: str, layout: Layout, example: str) -> InputError:
    first = ", ".join(layout.sample[0])[:100]
    return InputError(
        f"{name} has no header, and its columns' roles are not clear from rows such as {first!r}. "
        f"Name them by position from 0, as in {example}."
    )


@contextmanager
def _located(place: Callable[[int, str], str]) -> Iterator[None]:
    """Put the place of a faulty cell in front of its message."""
    try:
        yield
    except CellError as error:
        raise InputError(f"{place(error.row, error.role)}: {error.problem}") from None
