"""Logs, titles and lists of ids, from files or DataFrames."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from graphrec_torch.data.foreign import TableLike, as_frame
from graphrec_torch.data.reading import columns
from graphrec_torch.data.reading.cells import STRING, CellError, refuse, to_ids, to_series
from graphrec_torch.data.reading.columns import (
    Aliases,
    Column,
    Role,
    aliased,
    find_columns,
    guess_names,
)
from graphrec_torch.data.reading.layout import Layout
from graphrec_torch.data.reading.rows import (
    DATE_PIECES,
    ID_COLUMNS,
    find_totals,
    liked,
    log_columns,
    warn_of_false_ids,
    with_missing,
)
from graphrec_torch.data.reading.sources import Source
from graphrec_torch.data.reading.tables import FileOptions, Roles, name_of, read_table
from graphrec_torch.data.reading.times import check_time_format
from graphrec_torch.errors import InputError, check_choice, check_number

_RENAMED = {**ID_COLUMNS, "timestamp": "timestamp"}


def read_log(
    path: str | PathLike[str] | list[Source],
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
    escape: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    missing: str | None = None,
    aliases: Aliases | None = None,
) -> pd.DataFrame:
    """Read a log as `user_id, item_id[, query, timestamp, weight, liked]`, one row an event.

    `path` is CSV or the like, Parquet, Feather, JSON, xlsx or adjacency lists; a file, a
    folder, a glob or a URI. Columns are found by their usual names, or given by name or by
    position from 0. True requires a column, and False leaves it unread. `weight` is read only on
    request. Rows rated below `min_rating` are kept, with `liked` False. A timestamp column that
    was not asked for stays text if it has no single reading. `missing` is the text that stands for
    an empty cell. `aliases`, such as {"user": ["who"]}, are tried before the usual names.

    `log.attrs["source"]` says which files, columns and options were used, and counts the rows.
    """
    roles = aliased(_log_roles(user, item, query, timestamp, rating, weight, min_rating), aliases)
    check_time_format(time_format)
    check_choice("data.decimal", decimal, (None, "point", "comma"))
    options = FileOptions(encoding, format, separator, header, escape)
    table = read_table(path, roles, partial(_log_positions, roles), options, is_log=True)
    path, highest = name_of(path), None
    with _located(table.place):
        cells = {
            role: to_ids(column, role) if role in ID_COLUMNS else to_series(column)
            for role, column in table.cells.items()
        }
    if missing is not None:
        cells = {role: with_missing(column, missing) for role, column in cells.items()}
    for role in (role for role in ID_COLUMNS if role in cells):
        warn_of_false_ids(cells[role], f"{path}, column {table.columns[role]}")
    totals = find_totals(cells, table.place)
    kept = pd.RangeIndex(len(cells["user"])).delete(totals)
    if kept.empty:
        raise InputError(f"{path} has totals but no other rows.")
    if len(totals):
        cells = {role: column.take(kept).reset_index(drop=True) for role, column in cells.items()}
    with _located(lambda row, role: table.place(kept[row], role)):
        log = pd.DataFrame(log_columns(cells, timestamp, time_format, decimal), copy=False)
        if timestamp is True and "timestamp" not in log:
            find_columns(_requiring_times(roles), table.names, str(path))
        if min_rating is not None:
            log["liked"], highest = liked(cells, min_rating, decimal)
    given = {"time_format": time_format, "decimal": decimal, "missing": missing} | vars(options)
    given |= {"min_rating": min_rating, "query": False if query is False else None}
    log.attrs["source"] = source_record(log, _used(table.columns, log), table.names, given, highest)
    log.attrs["source"] |= {"path": path, "files": [p.reader.source.stamp() for p in table.parts]}
    return log


def source_record(
    log: pd.DataFrame,
    used: Mapping[str, str],
    names: list[str],
    options: Mapping[str, Any],
    highest_rating: float | None = None,
) -> dict[str, Any]:
    """What `log.attrs["source"]` holds."""
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in options.items()}
    return {
        "path": None,
        "files": [],
        "columns": dict(used),
        "file_columns": names,
        "options": {key: value for key, value in plain.items() if value is not None},
        "rows": len(log),
        "rows_below_min_rating": 0 if highest_rating is None else int((~log["liked"]).sum()),
        "highest_rating": highest_rating,
    }


def as_log(
    frame: TableLike,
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
    """A table as a DataFrame under the standard column names, checked as by `read_log`.

    Ids keep their types and other columns stay. One called `timestamp` is parsed only on request.
    `frame` is never changed, and is itself the result where there is nothing to do.
    """
    frame = as_frame(frame)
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
        cells = {role: cells[role] for role in cells if role not in ("timestamp", *DATE_PIECES)}
    with _located(
        lambda row, role: f"The log, row {frame.index[row]}, column {used.get(role, role)}"
    ):
        made, highest = log_columns(cells, timestamp, time_format, None), None
        if min_rating is not None:
            made["liked"], highest = liked(cells, min_rating, None)
    if timestamp is True and "timestamp" not in made:
        find_columns(_requiring_times(roles), names, "The log")

    made = {name: column for name, column in made.items() if name not in ID_COLUMNS.values()}
    labels = [renamed.get(at, name) for at, name in enumerate(frame.columns)]
    # A column that only bears a role's name must not be taken for it.
    reserved = {*renamed.values(), *(["query"] if query is False else [])}
    keep = [at for at, name in enumerate(labels) if at in renamed or name not in reserved]
    if not made and labels == list(frame.columns) and len(keep) == len(labels):
        return frame
    log = frame.set_axis(labels, axis=1).iloc[:, keep].assign(**made)
    if "source" not in log.attrs or min_rating is not None:
        given = {"min_rating": min_rating, "time_format": time_format}
        given |= {"query": False if query is False else None}
        log.attrs["source"] = source_record(log, _used(used, log), names, given, highest)
    return log


def read_titles(
    path: str | PathLike[str],
    *,
    item: Column = None,
    title: Column = None,
    encoding: str = "utf-8",
    format: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    escape: str | None = None,
    aliases: Aliases | None = None,
) -> pd.Series:
    """Each id's title. With no header, these are the first two columns."""
    roles = {
        "item": Role(columns.TITLED, _required(item)),
        "title": Role(columns.TITLE, _required(title)),
    }
    options = FileOptions(encoding, format, separator, header, escape)
    roles = aliased(roles, aliases)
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
    escape: str | None = None,
    aliases: Aliases | None = None,
) -> list[Any]:
    """The distinct ids of a one-column file, or of a table's "user" or "item" column, in order."""
    check_choice("role", role, (None, "user", "item"))
    usual = {"user": columns.USER, "item": columns.ITEM}
    tiers = usual[role] if role else [*columns.USER, *columns.ITEM]
    key = role or "user"
    roles = aliased({key: Role([*tiers, *columns.ID], _required(column))}, aliases)
    options = FileOptions(encoding, format, separator, header, escape)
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
        roles |= {piece: Role([frozenset([piece])]) for piece in (*DATE_PIECES, "time")}
    return roles


def _requiring_times(roles: Roles) -> Roles:
    return {key: roles[key] for key in ID_COLUMNS} | {"timestamp": Role(columns.TIMESTAMP, True)}


def _used(found: dict[str, str], log: pd.DataFrame) -> dict[str, str]:
    used = {role: name for role, name in found.items() if role not in (*DATE_PIECES, "time")}
    if "timestamp" in log and "timestamp" not in used and found.keys() >= set(DATE_PIECES):
        used["timestamp"] = ", ".join(found[piece] for piece in DATE_PIECES)
    return used


def _log_positions(roles: Roles, layout: Layout, name: str) -> Roles:
    names = [str(at) for at in range(layout.width)]
    if roles["user"].matches(names) and roles["item"].matches(names):  # perhaps through aliases
        roles = {
            key: replace(role, asked=found[0])
            if role.asked and (found := role.matches(names))
            else role
            for key, role in roles.items()
        }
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
