"""Read the columns that fill some roles from a file, or from all the parts of one table."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike

import pyarrow as pa
import pyarrow.compute as pc

from graphrec_torch.data.reading.columns import Role, count_known, find_columns, plain
from graphrec_torch.data.reading.formats import (
    TEXT,
    Adjacency,
    Delimited,
    Feather,
    Json,
    Parquet,
    Reader,
    first_sheet,
    with_plain_quotes,
)
from graphrec_torch.data.reading.layout import Layout, find_layout, is_adjacency
from graphrec_torch.data.reading.sources import Source, find_sources
from graphrec_torch.errors import InputError, check_choice

FORMATS = (None, "csv", "tsv", "parquet", "feather", "jsonl", "xlsx", "adjacency")
_SUFFIXES = {".parquet": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl", ".xlsx": "xlsx"}
_SIGNATURES = {b"PAR1\x15": "parquet", b"PAR1\x19": "parquet", b"ARROW1\0": "feather"}
_JSON = re.compile(r'\ufeff?\s*(\[?\s*\{\s*["}]|\[\s*\]\s*$)')
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

Roles = Mapping[str, Role]
Positions = Callable[[Layout, str], Roles]
"""Settles the roles of a named file that has no header."""


@dataclass(frozen=True)
class FileOptions:
    """How to read a file. What is None is found from the file's first lines."""

    encoding: str = "utf-8"
    format: str | None = None
    separator: str | None = None
    header: bool | None = None
    escape: str | None = None
    joins_lists: bool = False  # of a JSON file, where a log refuses them

    def __post_init__(self) -> None:
        check_choice("data.format", self.format, FORMATS)
        if not isinstance(self.header, bool | None):
            raise InputError(f"data.header must be true, false or null; not {self.header!r}.")
        if self.separator is not None and not re.fullmatch(r'[^"\r\n\0]+', str(self.separator)):
            raise InputError(f"data.separator cannot be {self.separator!r}. Try tab or ';'.")
        if self.escape is not None and not re.fullmatch(r"backslash|[!#-~]", str(self.escape)):
            raise InputError(f"data.escape must be one character, or backslash; not {self.escape}.")

    def recorded(self) -> dict[str, object]:
        """The options that `read_log` takes, so that a later file can be read alike."""
        return {key: value for key, value in vars(self).items() if key != "joins_lists"}


@dataclass(frozen=True)
class Part:
    reader: Reader
    names: list[str]  # the reader's, and then those that Hive folders give
    positions: dict[str, int]
    rows: int


@dataclass(frozen=True)
class Table:
    """The cells of each role, and where they came from."""

    cells: dict[str, pa.ChunkedArray]
    parts: list[Part]

    @property
    def names(self) -> list[str]:
        return self.parts[0].names

    @property
    def columns(self) -> dict[str, str]:
        return {role: self.names[at] for role, at in self.parts[0].positions.items()}

    def place(self, row: int, role: str) -> str:
        """The file, line and column of a cell."""
        for part in self.parts:
            if row < part.rows:
                break
            row -= part.rows
        column = part.names[part.positions[role]] if role in part.positions else role
        return f"{part.reader.source}, {part.reader.place(row)}, column {column}"


def read_table(
    path: str | PathLike[str] | list[Source],
    roles: Roles,
    without_header: Positions,
    options: FileOptions,
    is_log: bool = False,
) -> Table:
    """Read every part of `path`. Parts may differ in format and in the order of their columns."""
    parts: list[Part] = []
    chunks: list[dict[str, pa.ChunkedArray]] = []
    has_header = False
    sources = path if isinstance(path, list) else find_sources(path, options.encoding)
    opened = [_open(source, roles, options, is_log) for source in sources]
    _restore_omitted([reader for reader, _ in opened if isinstance(reader, Json)], roles)
    for source, (reader, layout) in zip(sources, opened, strict=True):
        has_header |= bool(layout and layout.header) or isinstance(reader, Parquet)
        if reader is None:
            continue
        wanted = without_header(layout, str(source)) if layout and _headerless(reader) else roles
        names = _names(reader)
        positions = find_columns(wanted, names, str(source))
        if parts and (
            positions.keys() != parts[0].positions.keys()
            or _headerless(reader) != _headerless(parts[0].reader)
        ):
            raise InputError(
                f"{source} has other columns ({', '.join(names)}) than "
                f"{parts[0].reader.source} ({', '.join(parts[0].names)}). "
                "Name one file, or only the parts of one table with a pattern such as part-*.csv."
            )
        columns = _read(reader, names, list(positions.values()))
        parts.append(Part(reader, names, positions, len(columns[0])))
        chunks.append(dict(zip(positions, columns, strict=True)))
    if not any(part.rows for part in parts):
        fault = "has a header but no rows" if has_header else "is empty"
        raise InputError(f"{name_of(path)} {fault}.")
    return Table({role: _join([chunk[role] for chunk in chunks]) for role in chunks[0]}, parts)


def name_of(path: str | PathLike[str] | list[Source]) -> str:
    if isinstance(path, list):
        return f"{path[0]}" + (f" and {len(path) - 1:,} more" if len(path) > 1 else "")
    return str(path)


def _names(reader: Reader) -> list[str]:
    own = set(map(plain, reader.names))
    return [*reader.names, *(key for key in reader.source.folder_cells if plain(key) not in own)]


def _read(reader: Reader, names: list[str], positions: list[int]) -> list[pa.ChunkedArray]:
    own = [at for at in positions if at < len(reader.names)] or [0]
    found = dict(zip(own, reader.read(own), strict=True))
    for at in set(positions) - set(own):
        cell = pa.scalar(reader.source.folder_cells[names[at]], TEXT)
        found[at] = pa.chunked_array([pa.repeat(cell, len(found[own[0]]))])
    return [found[at] for at in positions]


def _headerless(reader: Reader) -> bool:
    return isinstance(reader, Delimited) and not reader.layout.header


def _restore_omitted(parts: list[Json], roles: Roles) -> None:
    """Spark writes no key for an empty cell, so a part lacks a column that is empty all through.

    A part with no users or items may be another table, unless some part has all its keys and more.
    """
    every = list(dict.fromkeys(name for part in parts for name in part.names))
    forms = {frozenset(part.names) for part in parts}
    for part in parts:
        belongs = any(set(part.names) < form for form in forms)
        for key, role in roles.items():
            if not role.matches(part.names) and (belongs or key not in ("user", "item")):
                part.names = [*part.names, *(every[at] for at in role.matches(every))]


def _open(
    source: Source, roles: Roles, options: FileOptions, is_log: bool
) -> tuple[Reader | None, Layout | None]:
    """The reader for a file's format, or None if it has no rows."""
    start = source.first_bytes()
    signed = next((kind for mark, kind in _SIGNATURES.items() if start.startswith(mark)), None)
    kind = options.format or signed or _SUFFIXES.get(source.suffix)
    if kind in ("parquet", "feather"):
        return (Parquet if kind == "parquet" else Feather)(source), None
    if kind == "jsonl" or (kind is None and _JSON.match(start.decode(source.encoding, "ignore"))):
        reader = Json(source, options.joins_lists)
        return reader if reader.names else None, None
    separator = _SEPARATOR_NAMES.get(str(options.separator), options.separator)
    if kind == "xlsx":
        source, separator = first_sheet(source), ","
    elif options.escape is not None:
        source = with_plain_quotes(source, options.escape.replace("backslash", "\\"), separator)
    head = source.head()
    if separator is None and kind == "tsv":
        separator = "\t"
    known = partial(count_known, roles)
    layout = find_layout(head, str(source), known, separator, options.header, is_log)
    if not layout.sample:
        return None, layout
    if kind == "adjacency" or (kind is None and is_log and is_adjacency(layout)):
        return Adjacency(source, layout), layout
    return Delimited(source, layout), layout


def _join(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    if len({column.type for column in columns}) == 1:
        kind = columns[0].type
    elif all(pa.types.is_signed_integer(c.type) or c.null_count == len(c) for c in columns):
        kind = pa.int64()
    else:
        kind = TEXT  # in which NaN must not become the id "nan"
        columns = [
            pc.if_else(pc.is_nan(c), None, c) if pa.types.is_floating(c.type) else c
            for c in columns
        ]
    return pa.chunked_array([c for column in columns for c in column.cast(kind).chunks], kind)
