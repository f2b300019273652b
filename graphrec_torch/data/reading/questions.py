"""Where a table could be read in two ways: the questions that are asked in place of a guess."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike

import pandas as pd

from graphrec_torch.data.reading.columns import (
    ColumnError,
    Role,
    Values,
    described,
    guess_names,
    holds_lists,
)
from graphrec_torch.data.reading.formats import Delimited
from graphrec_torch.data.reading.layout import Layout
from graphrec_torch.data.reading.sources import Source, find_sources
from graphrec_torch.data.reading.tables import FileOptions, Roles, Table, read_table
from graphrec_torch.errors import InputError
from graphrec_torch.output.tables import NULL_WORDS

_SAMPLE_ROWS = 200
_NO_ID = re.compile(r"-?|\(.*\)|\[.*\]")


def first_values(cells: pd.Series) -> list[str]:
    return [str(cell) for cell in cells.iloc[:_SAMPLE_ROWS].dropna() if str(cell)]


@contextmanager
def showing_frame(frame: pd.DataFrame) -> Iterator[None]:
    """Add the columns' first values to a question about them."""
    try:
        yield
    except ColumnError as error:
        error.args = (error.asking([first_values(cells) for _, cells in frame.items()]),)
        raise


@contextmanager
def showing_file(
    path: str | PathLike[str] | list[Source], roles: Roles, options: FileOptions
) -> Iterator[None]:
    """As `showing_frame`. Columns without a role are not read until there is such a question."""
    try:
        yield
    except ColumnError as error:
        sources = path if isinstance(path, list) else find_sources(path, options.encoding)
        usual = [tier for role in roles.values() for tier in role.tiers]
        named = [str(role.asked) for role in roles.values() if role.is_named]
        first = {"first": Role(usual, 0, named)}  # with these names, it finds the same header
        with suppress(InputError):  # a column may hold what no role could
            faulty = [source for source in sources if str(source) == error.table]
            reader = read_table(faulty, first, lambda *_: first, options, True).parts[0].reader
            if isinstance(reader, Delimited):
                values = _values(reader.layout.sample, len(reader.names))
            else:
                columns = reader.read(range(len(reader.names)))
                values = [first_values(cells[:_SAMPLE_ROWS].to_pandas()) for cells in columns]
            error.args = (error.asking(values),)
        raise


def log_positions(roles: Roles, layout: Layout, name: str) -> Roles:
    """The roles in a log with no header: those named, and those that the values leave plain."""
    names = [str(at) for at in range(layout.width)]
    given = [key for key in ("user", "item") if roles[key].is_named]
    if roles["user"].matches(names) and roles["item"].matches(names):  # perhaps through aliases
        roles = {
            key: replace(role, asked=found[0])
            if role.asked and (found := role.matches(names))
            else role
            for key, role in roles.items()
        }
    is_placed = roles["user"].is_named and roles["item"].is_named
    if layout.doubt == "numbers" or (layout.doubt and not is_placed):
        raise _header_question(name, layout.sample)
    if layout.doubt and given:
        first = ", ".join(layout.sample[0])[:100]
        message = f"{name}: {first!r} is read as data. If it is a header, set data.header=true."
        warnings.warn(message, stacklevel=5)

    guessed = guess_names(layout.sample) or []
    users = [cells[0] for cells in layout.sample]
    # Adjacency lists of equal length look just like a table of ratings.
    may_be_lists = layout.separator in (" ", "\t") and len(set(users)) == len(users)
    is_plain = "?" not in guessed and not (
        may_be_lists and layout.separator == " " and guessed[2:] == ["rating"]
    )
    taken = {str(role.asked) for key, role in roles.items() if role.is_named and key != "weight"}
    settled = dict(roles)
    for at, key in enumerate(guessed if is_plain else []):
        if key and str(at) not in taken and any(roles[key].asked is free for free in (None, True)):
            settled[key] = replace(roles[key], asked=at)
    if settled["user"].is_named and settled["item"].is_named:
        return settled
    way_out = "Name them by position from 0, with data.user and data.item"
    if may_be_lists and len({len(" ".join(cells).split()) for cells in layout.sample}) > 1:
        way_out += ". If each line is a user and their items, set data.format=adjacency"
    elif "?" in guessed and not given:
        way_out = "If the first two are the user and the item, set data.user=0 data.item=1"
    raise InputError(
        f"{name} has no header, and its columns' roles are not clear. "
        f"Its columns: {described(names, _values(layout.sample, layout.width))}. {way_out}."
    )


def check_header(table: Table, roles: Roles) -> None:
    """Whoever names columns by position may have no header, so a weak sign of one is not enough."""
    if all(re.fullmatch(r"\d+", str(roles[key].asked)) for key in ("user", "item")):
        for reader in (part.reader for part in table.parts):
            if isinstance(reader, Delimited) and reader.layout.header and reader.layout.doubt:
                rows = [reader.layout.header, *reader.layout.sample]
                raise _header_question(str(reader.source), rows)


def check_units(table: Table) -> None:
    """A row of units would become a user, or leave the times below it unread."""
    for part in table.parts:
        if not (isinstance(reader := part.reader, Delimited) and reader.layout.header):
            continue
        first, *rest = reader.layout.sample
        filled = {at: cell for at, cell in enumerate(first) if cell and cell not in NULL_WORDS}
        ids = [filled.get(part.positions[role], "") for role in ("user", "item")]
        below = _values(rest, len(first))
        are_units = (
            len(below[at]) > 1
            and all(v[0].isdigit() for v in below[at])
            and re.fullmatch(r"\D+", c)
            for at, c in filled.items()
        )
        if filled and all(map(_NO_ID.fullmatch, ids)) and all(are_units):
            raise InputError(
                f"{reader.source}, {reader.place(0)}: seems to hold units, not an event: "
                f"{', '.join(filled.values())[:100]}. Remove the line."
            )


def check_single_items(items: pd.Series, table: str, column: str, is_named: bool) -> None:
    """A column that was named is taken at its word, since an id may be `12|34`."""
    if holds_lists(column, cells := first_values(items)):
        message = (
            f"{table} seems to hold lists of items in {described([column], [cells])}. "
            "Make it one row an item, as by explode."
        )
        if not is_named:
            raise InputError(f"{message} If each cell is one id, name the column with data.item.")
        warnings.warn(f"{message} As it is, each cell is read as one id.", stacklevel=4)


def _values(rows: Sequence[Sequence[str]], width: int) -> Values:
    return [[row[at] for row in rows if at < len(row) and row[at]] for at in range(width)]


def _header_question(name: str, rows: list[list[str]]) -> InputError:
    columns = described(rows[0], _values(rows[1:], len(rows[0])))
    return InputError(
        f"The first row of {name} may be a header or data. As a header, it gives the columns "
        f"{columns}. If that is right, set data.header=true; if not, set it to false."
    )
