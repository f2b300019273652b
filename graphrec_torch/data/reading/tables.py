"""Read the columns that fill some roles from a file, or from all the parts of one table."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike

import pyarrow as pa

from graphrec_torch.data.reading.columns import Role, count_known, find_columns
from graphrec_torch.data.reading.formats import (
    TEXT,
    Adjacency,
    Delimited,
    JsonLines,
    Parquet,
    Reader,
)
from graphrec_torch.data.reading.layout import Layout, find_layout, is_adjacency
from graphrec_torch.data.reading.sources import Source, find_sources
from graphrec_torch.errors import InputError, check_choice

FORMATS = (None, "csv", "tsv", "parquet", "jsonl", "adjacency")
_SUFFIXES = {".parquet": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl"}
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

    def __post_init__(self) -> None:
        check_choice("data.format", self.format, FORMATS)
        if not isinstance(self.header, bool | None):
            raise InputError(f"data.header must be true, false or null; not {self.header!r}.")
        if self.separator is not None and not re.fullmatch(r'[^"\r\n\0]+', str(self.separator)):
            raise InputError(f"data.separator cannot be {self.separator!r}. Try tab or ';'.")


@dataclass(frozen=True)
class Part:
    reader: Reader
    positions: dict[str, int]
    rows: int


@dataclass(frozen=True)
class Table:
    """The cells of each role, and where they came from."""

    cells: dict[str, pa.ChunkedArray]
    parts: list[Part]

    @property
    def names(self) -> list[str]:
        return self.parts[0].reader.names

    @property
    def columns(self) -> dict[str, str]:
        return {role: self.names[at] for role, at in self.parts[0].positions.items()}

    def place(self, row: int, role: str) -> str:
        """The file, line and column of a cell."""
        for part in self.parts:
            if row < part.rows:
                break
            row -= part.rows
        reader = part.reader
        column = reader.names[part.positions[role]] if role in part.positions else role
        return f"{reader.source}, {reader.place(row)}, column {column}"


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
    for source in path if isinstance(path, list) else find_sources(path, options.encoding):
        reader, layout = _open(source, roles, options, is_log)
        has_header |= bool(layout and layout.header) or isinstance(reader, Parquet)
        if reader is None:
            continue
        wanted = without_header(layout, str(source)) if layout and _headerless(reader) else roles
        positions = find_columns(wanted, reader.names, str(source))
        if parts and (
            positions.keys() != parts[0].positions.keys()
            or _headerless(reader) != _headerless(parts[0].reader)
        ):
            raise InputError(
                f"{source} has other columns ({', '.join(reader.names)}) than "
                f"{parts[0].reader.source} ({', '.join(parts[0].reader.names)}). "
                "Name one file, or only the parts of one table with a pattern such as part-*.csv."
            )
        columns = reader.read(list(positions.values()))
        parts.append(Part(reader, positions, len(columns[0])))
        chunks.append(dict(zip(positions, columns, strict=True)))
    if not any(part.rows for part in parts):
        fault = "has a header but no rows" if has_header else "is empty"
        raise InputError(f"{name_of(path)} {fault}.")
    return Table({role: _join([chunk[role] for chunk in chunks]) for role in chunks[0]}, parts)


def name_of(path: str | PathLike[str] | list[Source]) -> str:
    if isinstance(path, list):
        return f"{path[0]}" + (f" and {len(path) - 1:,} more" if len(path) > 1 else "")
    return str(path)


def _headerless(reader: Reader) -> bool:
    return isinstance(reader, Delimited) and not reader.layout.header


def _open(
    source: Source, roles: Roles, options: FileOptions, is_log: bool
) -> tuple[Reader | None, Layout | None]:
    """The reader for a file's format, or None if it has no rows."""
    kind = options.format or _SUFFIXES.get(source.path.suffix.lower())
    with source.open() as stream:
        is_parquet = stream.read(5) in (b"PAR1\x15", b"PAR1\x19")
    if kind == "parquet" or (kind is None and is_parquet):
        return Parquet(source), None
    head = source.head()
    if kind == "jsonl" or (kind is None and re.match(r'\s*\[?\s*\{\s*"', "".join(head[:20]))):
        reader = JsonLines(source)
        return reader if reader.names else None, None
    separator = _SEPARATOR_NAMES.get(str(options.separator), options.separator)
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
        kind = TEXT
    return pa.chunked_array([c for column in columns for c in column.cast(kind).chunks], kind)
