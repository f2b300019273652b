"""Logs, titles and lists of ids, from files or DataFrames."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from graphrec_torch.data.foreign import TableLike, as_frame
from graphrec_torch.data.reading import columns, kinds, questions
from graphrec_torch.data.reading.cells import STRING, CellError, refuse, to_ids, to_series
from graphrec_torch.data.reading.columns import Aliases, Column, Role, aliased, find_columns
from graphrec_torch.data.reading.kinds import EVENT_WEIGHT, Events
from graphrec_torch.data.reading.layout import Layout
from graphrec_torch.data.reading.rows import (
    DATE_PIECES,
    ID_COLUMNS,
    Missing,
    find_totals,
    liked,
    log_columns,
    missing_words,
    warn_of_rounded_ids,
    without_null_words,
)
from graphrec_torch.data.reading.sources import Source
from graphrec_torch.data.reading.tables import FileOptions, Roles, name_of, read_table
from graphrec_torch.data.reading.times import check_time_format, row_times
from graphrec_torch.errors import InputError, check_choice, check_number

ROLES = ("user", "item", "query", "timestamp", "rating", "weight", "event")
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
    event: Column = None,
    events: Events = None,
    encoding: str = "utf-8",
    format: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    escape: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
    missing: Missing = None,
    aliases: Aliases | None = None,
) -> pd.DataFrame:
    """Read a log as `user_id, item_id[, query, timestamp, weight, liked]`, one row an event.

    `path` is CSV or the like, Parquet, Feather, JSON, xlsx or adjacency lists; a file, a
    folder, a glob or a URI. Columns are found by their usual names, or given by name or by
    position from 0. True requires a column, and False leaves it unread. `weight` is read only on
    request. Rows rated below `min_rating` are kept, with `liked` False. A timestamp column that
    was not asked for stays text if it has no single reading; `timestamp="row"` takes the order of
    the rows for their time. `events` lists the kinds in the `event` column to keep, or maps them
    to weights, which the graph then has. `missing` replaces the words for an empty cell, such as a
    bare NA. `aliases`, such as {"user": ["who"]}, are tried before the usual names.

    `log.attrs["source"]` says which files, columns and options were used, and counts the rows.
    """
    asked = _Asked(user, item, query, timestamp, rating, weight, min_rating, event, events)
    roles = aliased(asked.roles(), aliases)
    check_time_format(time_format)
    check_choice("data.decimal", decimal, (None, "point", "comma"))
    options = FileOptions(encoding, format, separator, header, escape)
    with questions.showing_file(path, roles, options):
        table = read_table(path, roles, partial(questions.log_positions, roles), options, True)
        if timestamp is True:
            first = table.parts[0]
            _require_times(first.positions, table.names, str(first.reader.source))
    questions.check_header(table, roles)
    questions.check_units(table)
    path, cells, null_words = name_of(path), {}, {}
    with _located(table.place):
        for role in table.cells:
            column, null_words[role] = without_null_words(table, role, missing)
            cells[role] = to_ids(column, role) if role in ID_COLUMNS else to_series(column)
    for role in (role for role in ID_COLUMNS if role in cells):
        warn_of_rounded_ids(cells[role], f"{path}, column {table.columns[role]}")
    totals = find_totals(cells, table.place)
    if len(totals) == len(cells["user"]):
        raise InputError(f"{path} has totals but no other rows.")
    if len(totals):
        cells = {role: column.drop(totals) for role, column in cells.items()}
    cells, used, counts = asked.chosen(cells, table.columns, path, is_new=True)
    with _located(lambda row, role: table.place(cells["user"].index[row], role)):
        made, highest = asked.columns(cells, time_format, decimal)
    log = pd.DataFrame(made, copy=False)
    log.index = pd.RangeIndex(len(log))
    given = {"time_format": time_format, "decimal": decimal, **options.recorded()}
    given |= asked.recorded(used)
    given["missing"] = missing if isinstance(missing, str) else missing_words(missing)
    log.attrs["source"] = source_record(log, used, table.names, given, highest) | {
        "path": path,
        "files": [part.reader.source.stamp() for part in table.parts],
        "rows_read": sum(part.rows for part in table.parts),
        "totals": len(totals),
        "kinds": counts,
        "null_words": {role: words for role, words in null_words.items() if words},
    }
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
    columns = {role: used[role] for role in ROLES if role in used}
    if "year" in used:
        columns["timestamp"] = ", ".join(used[piece] for piece in DATE_PIECES)
    lacks = {role: log[ID_COLUMNS[role]].isna().to_numpy() for role in ("user", "item")}
    low = np.zeros(len(log), bool) if highest_rating is None else ~log["liked"].to_numpy()
    weights = log["weight"].to_numpy() if "weight" in used else np.ones(1)
    return {
        "path": None,
        "files": [],
        "columns": columns,
        "file_columns": names,
        "unused_columns": [name for name in names if name not in used.values()],
        "options": {key: value for key, value in plain.items() if value is not None},
        "rows_read": len(log),
        "totals": 0,
        "kinds": {},
        "null_words": {},
        "rows": len(log),
        "rows_without_user": int(lacks["user"].sum()),
        "rows_without_item": int(lacks["item"].sum()),
        "rows_below_min_rating": int(low.sum()),
        "rows_of_negative_weight": int((weights < 0).sum()),
        "rows_of_zero_weight": int((weights == 0).sum()),
        "clicks": len(log) - int((lacks["user"] | lacks["item"] | low | (weights <= 0)).sum()),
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
    event: Column = None,
    events: Events = None,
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
    asked = _Asked(user, item, query, timestamp, rating, weight, min_rating, event, events)
    roles, names = asked.roles(), [str(name) for name in frame.columns]
    with questions.showing_frame(frame):
        found = find_columns(roles, names, "The log")
        if timestamp is True:
            _require_times(found, names, "The log")
    cells = {role: frame.iloc[:, at].reset_index(drop=True) for role, at in found.items()}
    used = {role: names[at] for role, at in found.items()}
    renamed = {at: _RENAMED[role] for role, at in found.items() if role in _RENAMED}
    renamed |= {found["event"]: "event"} if events is not None else {}
    is_new = "source" not in frame.attrs and EVENT_WEIGHT not in frame
    cells, used, counts = asked.chosen(cells, used, "The log", is_new)
    if timestamp is None and time_format is None and used.get("timestamp") == "timestamp":
        cells = {role: cells[role] for role in cells if role not in ("timestamp", *DATE_PIECES)}
    places = cells["user"].index
    with _located(
        lambda row, role: f"The log, row {frame.index[places[row]]}, column {used.get(role, role)}"
    ):
        made, highest = asked.columns(cells, time_format, None)

    new = {n: column.array for n, column in made.items() if n not in ID_COLUMNS.values()}
    labels = [renamed.get(at, name) for at, name in enumerate(frame.columns)]
    # A column that only bears a role's name must not be taken for it.
    reserved = {*renamed.values(), *(["query"] if query is False else [])}
    keep = [at for at, name in enumerate(labels) if at in renamed or name not in reserved]
    is_answer = event is False and is_new  # the record keeps a later call from asking
    if not (new or is_answer) and labels == list(frame.columns) and len(keep) == len(labels):
        return frame
    rows = places if len(places) < len(frame) else slice(None)
    log = frame.set_axis(labels, axis=1).iloc[rows, keep].assign(**new)
    if "source" not in log.attrs or timestamp == "row" or (min_rating, events) != (None, None):
        earlier = log.attrs.get("source", {}).get("options", {}) if min_rating is None else {}
        given = {"time_format": time_format} | asked.recorded(used)
        given = earlier | {key: value for key, value in given.items() if value is not None}
        record = source_record(log, used, names, given, highest)
        log.attrs["source"] = record | {"rows_read": len(frame), "kinds": counts}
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
    missing: Missing = None,
    aliases: Aliases | None = None,
) -> list[Any]:
    """The distinct ids of a one-column file, or of a table's column for a `role`, in order."""
    check_choice("role", role, (None, "user", "item", "query"))
    usual = {"user": columns.USER, "item": columns.ITEM, "query": columns.QUERY}
    tiers = usual[role] if role else [*columns.USER, *columns.ITEM]
    key = role or "user"
    roles = aliased({key: Role([*tiers, *columns.ID], _required(column))}, aliases)
    options = FileOptions(encoding, format, separator, header, escape)
    table = read_table(path, roles, partial(_id_position, roles), options)
    with _located(table.place):
        is_list = len(table.names) == 1  # it names ids, whereas a log's rows may lack them
        cells = table.cells[key] if is_list else without_null_words(table, key, missing)[0]
        ids = to_ids(cells, key)
        refuse(ids.isna() & ids.isna().all(), ids, key, "where an id is needed.")
    return ids.dropna().unique().tolist()


def _required(column: Column) -> Column:
    return True if column is None or column is False else column


Cells = dict[str, pd.Series]


@dataclass
class _Asked:
    """What the caller said of a log's columns, for a file or a table alike."""

    user: Column
    item: Column
    query: Column
    timestamp: Column
    rating: Column
    weight: Column
    min_rating: float | None
    event: Column
    events: Events

    def __post_init__(self) -> None:
        self._events = kinds.checked(self.events)
        if self.events is not None and self.event is False:
            raise InputError("data.events needs the column of kinds. Remove data.event=false.")
        if self.min_rating is not None:
            check_number("data.min_rating", self.min_rating)
            self.rating = _required(self.rating)

    def roles(self) -> Roles:
        roles = {
            "user": Role(columns.USER, _required(self.user)),
            "item": Role(columns.ITEM, _required(self.item)),
            "query": Role(columns.QUERY, self.query),
            # Times may also come in pieces, so `_require_times` refuses their absence.
            "timestamp": Role(
                columns.TIMESTAMP, None if self.timestamp is True else self.timestamp
            ),
            "rating": Role(columns.RATING, False if self.rating is None else self.rating),
            "weight": Role(columns.WEIGHT, False if self.weight is None else self.weight),
            "event": Role(
                columns.EVENT, self.event if self.events is None else _required(self.event)
            ),
        }
        if self.timestamp == "row":  # a column of that name comes before the order of the rows
            roles |= {"timestamp": Role([], False), "row": Role([frozenset(["row"])])}
        elif self.timestamp is None or self.timestamp is True:
            roles |= {piece: Role([frozenset([piece])]) for piece in (*DATE_PIECES, "time")}
        if self.event is None and self.events is None and self.min_rating is None:
            roles["outcome"] = Role(columns.OUTCOME)
        return roles

    def chosen(
        self, cells: Cells, found: Mapping[str, str], table: str, is_new: bool
    ) -> tuple[Cells, dict[str, str], dict[str, int]]:
        """The cells of the rows to keep, the columns in use, and the count of each kind of event.

        A table that has been read before, and is not new, has had its questions.
        """
        cells, used, counts = dict(cells), dict(found), {}
        if "row" in cells:
            cells["timestamp"], used["timestamp"] = cells.pop("row"), used.pop("row")
        elif self.timestamp == "row":
            cells["timestamp"] = row_times(cells["user"].index)
        if "timestamp" in used or not used.keys() >= set(DATE_PIECES):
            used = {role: name for role, name in used.items() if role not in DATE_PIECES}
        if "year" not in used and "timestamp" not in used:
            used.pop("time", None)
        if is_new:
            is_named = Role([], self.item).is_named
            questions.check_single_items(cells["item"], table, used["item"], is_named)
        outcome = used.pop("outcome", None)
        if outcome and is_new and kinds.are_kinds(cells["outcome"]):
            kinds.ask_about(kinds.kinds_of(cells["outcome"]), table, outcome, is_outcome=True)
        is_asked = self.event is not None or self.events is not None
        if "event" in cells and (is_asked or (is_new and kinds.are_kinds(cells["event"]))):
            counts = (each := kinds.kinds_of(cells["event"])).counts
            if self._events is None:
                kinds.ask_about(each, table, used["event"], is_outcome=is_asked)
            else:
                weights = kinds.row_weights(each, self._events)
                cells[EVENT_WEIGHT] = pd.Series(weights, cells["event"].index)
                if not weights.all():
                    cells = {role: column[weights > 0] for role, column in cells.items()}
        else:
            used.pop("event", None)
        return cells, used, counts

    def columns(
        self, cells: Cells, time_format: str | None, decimal: str | None
    ) -> tuple[Cells, float | None]:
        """The log's columns, and the highest rating."""
        made, highest = log_columns(cells, self.timestamp, time_format, decimal), None
        if self.min_rating is not None:
            made["liked"], highest = liked(cells, self.min_rating, decimal)
        if self.events is not None:
            made["event"] = cells["event"]
        if isinstance(self.events, Mapping):
            made[EVENT_WEIGHT] = cells[EVENT_WEIGHT]
        return made, highest

    def recorded(self, used: Mapping[str, str]) -> dict[str, Any]:
        """The options that later rows are to be read with, beside the columns' names."""
        unread = {role: False for role in ("query", "event") if getattr(self, role) is False}
        by_row = {"timestamp": "row"} if self.timestamp == "row" and "timestamp" not in used else {}
        return {"min_rating": self.min_rating, "events": self._events} | unread | by_row


def _require_times(found: Mapping[str, int], names: list[str], table: str) -> None:
    if "timestamp" not in found and not set(found) >= set(DATE_PIECES):
        ids = {key: Role([], found[key]) for key in ID_COLUMNS if key in found}
        find_columns(ids | {"timestamp": Role(columns.TIMESTAMP, True)}, names, table)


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


@contextmanager
def _located(place: Callable[[int, str], str]) -> Iterator[None]:
    """Put the place of a faulty cell in front of its message."""
    try:
        yield
    except CellError as error:
        raise InputError(f"{place(error.row, error.role)}: {error.problem}") from None
