"""One reader a file format. Each names its columns, reads some, and says where a row is."""

import io
import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from graphrec_torch.data.reading.layout import FRAME, Layout, Row, one_byte, split_rows
from graphrec_torch.data.reading.sources import MAX_LINE_BYTES, Source, as_one_cell
from graphrec_torch.errors import InputError

TEXT = pa.large_string()
LIST_MARK = "|"  # between several values in one cell


class Reader(Protocol):
    source: Source
    names: list[str]

    def read(self, positions: Sequence[int]) -> list[pa.ChunkedArray]:
        """The columns at `positions`."""

    def place(self, row: int) -> str:
        """Where a row, counted from 0, is in the file. Slow, so only for messages."""


def empty_to_null(text: pa.ChunkedArray) -> pa.ChunkedArray:
    empty = pc.equal(text, "")
    return pc.if_else(empty, None, text) if pc.any(empty).as_py() else text


def flattened(table: pa.Table) -> pa.Table:
    """Each field of a struct as a column, with a name such as `properties.product_id`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    return table


def without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Polars keeps categories and lists as string views, which Arrow cannot look up."""
    if pa.types.is_dictionary(column.type) and column.type.value_type == pa.string_view():
        return column.cast(pa.dictionary(column.type.index_type, TEXT))
    if pa.types.is_large_list(column.type) and column.type.value_type == pa.string_view():
        return column.cast(pa.large_list(TEXT))
    return column


def _trimmed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Most columns hold no space of any kind, which their bytes show far sooner than a trim."""
    held = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in text.chunks)
    if all(part.min(initial=127) > ord(" ") for part in held):
        return text
    return empty_to_null(pc.utf8_trim_whitespace(text))


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _body(source: Source, skipped_lines: int) -> tuple[bytes, int]:
    """The whole text, and the offset of the first line that is not skipped."""
    data = source.utf8()
    return data, sum(len(line.encode()) for line in islice(_lines(data), skipped_lines))


def _check_line_lengths(source: Source, data: bytes) -> None:
    """Hop from each line end to the last one in reach, which touches few of the bytes."""
    start = 0
    while len(data) - start > MAX_LINE_BYTES:
        stop = start + MAX_LINE_BYTES
        end = data.rfind(b"\n", start, stop)
        end = end if end >= 0 else data.rfind(b"\r", start, stop)
        if end < 0:
            raise source.line_too_long(_line_at(data, start))
        start = end + 1


def _line_at(data: bytes, offset: int) -> int:
    return 1 + max(data.count(b"\n", 0, offset), data.count(b"\r", 0, offset))


class Delimited:
    """CSV and its relatives. Every cell is text, less its outer spaces."""

    def __init__(self, source: Source, layout: Layout) -> None:
        self.source, self.layout = source, layout
        self.names = layout.header or [str(at) for at in range(layout.width)]
        self._quoted = True
        # Some programs end each row with a separator but not the header, or the other way round.
        widths = {len(cells) for cells in layout.sample}
        spare = [cells[min(len(self.names), *widths) :] for cells in [self.names, *layout.sample]]
        self._width = (
            widths.pop() if len(widths) == 1 and not any(map(any, spare)) else layout.width
        )

    def read(self, positions: Sequence[int]) -> list[pa.ChunkedArray]:
        data, separator = self._text()
        unnamed = range(len(self.names), self._width)
        columns = self._parse(data, separator, [*positions, *unnamed])
        if any(column.null_count < len(column) for column in columns[len(positions) :]):
            raise self._faulty_row()
        columns = columns[: len(positions)]
        # One column mostly settles it, unless it has gaps of its own, as where guests have no id.
        if all(pc.any(self._no_data(columns[:n], positions[:n])).as_py() for n in (1, None)):
            every = range(self._width)
            keep = pc.invert(self._no_data(self._parse(data, separator, every), every))
            columns = [column.filter(keep) for column in columns]
        return columns

    def place(self, row: int) -> str:
        return f"line {next(islice(self._rows(), row, None))[0]}"

    def quoted(self, position: int, words: Sequence[str]) -> np.ndarray | bool:
        """For the rows of `read` that spell one of `words`, whether they have it in quotes."""
        if not self._quoted or position >= len(self.names):  # a folder's name gives further columns
            return False
        data, separator = self._text()
        if not re.search('"({})"'.format("|".join(map(re.escape, words))).encode(), data):
            return False
        every = range(self._width)
        keep = pc.invert(self._no_data(self._parse(data, separator, every), every))
        [cells] = self._parse(data, separator, [position], bare_nulls=words)
        return pc.is_in(cells.filter(keep), pa.array(words, TEXT)).to_numpy()

    def _text(self) -> tuple[memoryview, str]:
        """The rows of data, with a one-byte separator and quotes that pair up."""
        data, start = _body(self.source, self.layout.skipped_lines)
        _check_line_lengths(self.source, data)
        separator = one_byte(self.layout.separator)
        if separator == " ":
            data, start = re.sub(rb"(?m)^[ \t]+|[ \t]+(?=[ \t\r\n]|\Z)", b"", data[start:]), 0
            data = data.replace(b"\t", b" ")
        elif separator != self.layout.separator:
            data, start = (
                data[start:].replace(self.layout.separator.encode(), separator.encode()),
                0,
            )
        self._quoted = data.find(b'"', start) >= 0
        if self._quoted:
            data, start = self._mend_quotes(data[start:], separator), 0
        return memoryview(data)[start:], separator

    def _mend_quotes(self, data: bytes, separator: str) -> bytes:
        """Arrow lets a stray quote swallow the rows after it, and misses one after a space."""
        ends = rf"\x{ord(separator):02x}\r\n"
        quoted = r'"[^"]*(?:""[^"]*)*"'
        cell = rf'(?:{quoted}| *(?:[^ "{ends}][^{ends}]*)?)'
        if pc.match_substring_regex(as_one_cell(data), rf"^(?:{cell}[{ends}])*{cell}$")[0].as_py():
            return data
        opening = re.compile(rf'(?<![^{ends}]) *(?:({quoted}) *(?![^{ends}])|")'.encode())
        stray = next((match for match in opening.finditer(data) if not match[1]), None)
        if stray is None:
            return opening.sub(rb"\1", data)
        line = self.layout.skipped_lines + _line_at(data, stray.start())
        escaped = re.compile(rf' *"(?:[^"\\]|\\.)*+"(?![^{ends}])'.encode())
        if escaped.match(data, stray.start()):
            raise InputError(
                f'{self.source}, line {line}: a quote inside a cell is written \\", as Spark '
                "does it. Set data.escape=backslash."
            )
        if separator not in ",;" and not data.startswith(b'"'):
            self._quoted = False  # database dumps do not quote, so their quotes are text
            return data
        raise InputError(
            f'{self.source}, line {line}: a cell starts with " but does not end with one. '
            'Put quotes around the whole cell, and write each quote inside it as "".'
        )

    def _parse(
        self,
        data: memoryview,
        separator: str,
        positions: Sequence[int],
        bare_nulls: Sequence[str] = (),
    ) -> list[pa.ChunkedArray]:
        """Cells less their outer spaces. With `bare_nulls` they keep them, to show as bare."""
        names = [str(at) for at in range(self._width)]

        def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
            is_blank = not re.sub(rf'[\s"{re.escape(separator)}]', "", row.text)
            return "skip" if is_blank or FRAME.fullmatch(row.text.strip()) else "error"

        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(data),
                pyarrow.csv.ReadOptions(column_names=names, block_size=MAX_LINE_BYTES),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    quote_char='"' if self._quoted else False,
                    newlines_in_values=self._quoted,
                    invalid_row_handler=skip_if_blank,
                ),
                pyarrow.csv.ConvertOptions(
                    include_columns=[names[at] for at in dict.fromkeys(positions)],
                    column_types=dict.fromkeys(names, TEXT),
                    null_values=bare_nulls or [""],
                    quoted_strings_can_be_null=not bare_nulls,
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            raise self._faulty_row() from None
        return [table[str(at)] if bare_nulls else _trimmed(table[str(at)]) for at in positions]

    def _no_data(self, columns: list[pa.ChunkedArray], positions: Sequence[int]) -> pa.ChunkedArray:
        """Rows of separators alone, and the header again, as where files were joined."""
        blank: Any = True
        header: Any = self._repeated is not None
        for column, at in zip(columns, positions, strict=True):
            blank = pc.and_(blank, column.is_null())
            name = self.names[at] if at < len(self.names) else ""
            same = pc.equal(column, name).fill_null(False) if name else column.is_null()
            header = pc.and_(header, same)
        return pc.or_(blank, header)

    @property
    def _repeated(self) -> list[str] | None:
        return self.layout.header if len(self.names) > 1 else None

    def _rows(self) -> Iterator[Row]:
        skipped = self.layout.skipped_lines
        lines = islice(_lines(self.source.utf8()), skipped, None)
        for line, cells in split_rows(lines, self.layout.separator, self._quoted):
            is_frame = len(cells) == 1 < self._width and FRAME.fullmatch(cells[0])
            if cells != self._repeated and not is_frame:
                yield skipped + line, cells

    def _faulty_row(self) -> InputError:
        for line, cells in self._rows():
            if len(cells) != self._width or any(cells[len(self.names) :]):
                many = len(cells) > len(self.names)
                last = self.names[min(len(cells), len(self.names) - 1)]
                at = f"{'after ' * many}column {last}"
                return InputError(
                    f"{self.source}, line {line}, {at}: too {'many' if many else 'few'} cells, "
                    f"{len(cells)} where {len(self.names)} are expected. Put quotes around a cell "
                    f"that holds {self.layout.separator!r}, and keep the separators of empty cells."
                )
        return InputError(f"{self.source} has a row over {MAX_LINE_BYTES >> 20} MiB, the limit.")


def with_plain_quotes(source: Source, escape: str, separator: str | None) -> Source:
    """The text with `""` for each escaped quote. Arrow would also unescape bare cells."""
    mark, ends = re.escape(escape), re.escape(f",;|:\t\r\n {separator or ''}")
    cell = rf'(?s)(?<![^{ends}])"(?:[^"{mark}]|{mark}.|"")*+"'.encode()
    pair = re.compile(rf'{mark}(?:(")|({mark}))'.encode())
    text = re.sub(cell, lambda found: pair.sub(rb"\1\1\2", found[0]), source.utf8())
    return replace(source, encoding="utf-8", text=text)


def first_sheet(source: Source) -> Source:
    """A workbook's first sheet as CSV, so that its titles and totals are found as in a text."""
    with source.open() as stream:
        data = io.BytesIO(stream.read())
    try:
        sheets = pd.read_excel(
            data, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
        )
    except ImportError:
        raise InputError(f"{source} needs openpyxl: pip install 'graphrec-torch[excel]'.") from None
    except (ValueError, KeyError, OSError, SyntaxError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{source} cannot be read as a workbook: {error}") from None
    first, *others = [name for name in sheets if len(sheets[name])] or sheets
    if others:
        warnings.warn(f"{source}: only the sheet {first} is read, not {others[0]}.", stacklevel=2)
    # Only 15 digits of a number are kept. In this spelling, a rounded id gets its warning.
    cells = sheets[first].map(
        lambda c: f"{c:.14E}" if type(c) is int and abs(c) >= 1e15 else str(c)
    )
    return replace(source, encoding="utf-8", text=cells.to_csv(header=False, index=False).encode())


class Adjacency:
    """One line a user: `user item item ...`. A user alone on a line has a missing item."""

    def __init__(self, source: Source, layout: Layout) -> None:
        self.source, self.layout = source, layout
        self.names = ["user", "item"]

    def read(self, positions: Sequence[int]) -> list[pa.ChunkedArray]:
        data, start = _body(self.source, self.layout.skipped_lines)
        _check_line_lengths(self.source, data)
        data = data[start:].replace(self.layout.separator.encode(), b" ")
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines = pc.utf8_trim_whitespace(pc.split_pattern(as_one_cell(data), "\n").flatten())
        filled = pc.not_equal(lines, "")
        rows = pc.utf8_split_whitespace(lines.filter(filled))
        starts, lengths = rows.offsets.to_numpy()[:-1], rows.value_lengths().to_numpy()
        is_item = np.ones(len(rows.values), bool)
        is_item[starts[lengths > 1]] = False
        items = np.flatnonzero(is_item)
        users = np.repeat(starts, np.maximum(lengths - 1, 1))
        self._line_numbers = self.layout.skipped_lines + 1 + np.flatnonzero(filled)
        self._ends = np.cumsum(np.maximum(lengths - 1, 1))
        indices = [users, pa.array(items, mask=items == users)]
        return [pa.chunked_array([rows.values.take(indices[at])]) for at in positions]

    def place(self, row: int) -> str:
        return f"line {self._line_numbers[np.searchsorted(self._ends, row, side='right')]}"


class Parquet:
    """Cells keep their types, and text keeps its spaces."""

    def __init__(self, source: Source) -> None:
        self.source = source
        with self._open() as file:
            self._schema = self._schema_of(file)
        self.names = flattened(pa.Table.from_batches([], self._schema)).column_names

    def read(self, positions: Sequence[int]) -> list[pa.ChunkedArray]:
        names = [self.names[at] for at in positions]
        with self._open() as file:
            table = flattened(self._table_of(file, list(set(names))))
        return [without_views(table[name]) for name in names]

    def place(self, row: int) -> str:
        return f"row {row + 1}"

    @contextmanager
    def _open(self) -> Iterator[pa.NativeFile]:
        with self.source.open() as stream:
            in_place = stream.seekable() and not self.source.member
            yield stream if in_place else pa.BufferReader(stream.read())

    def _schema_of(self, file: pa.NativeFile) -> pa.Schema:
        return pyarrow.parquet.ParquetFile(file).schema_arrow

    def _table_of(self, file: pa.NativeFile, names: list[str]) -> pa.Table:
        return pyarrow.parquet.ParquetFile(file).read(names)


class Feather(Parquet):
    def _schema_of(self, file: pa.NativeFile) -> pa.Schema:
        return pa.ipc.open_file(file).schema

    def _table_of(self, file: pa.NativeFile, names: list[str]) -> pa.Table:
        fields = [
            at
            for at, top in enumerate(self._schema.names)
            if any(f"{name}.".startswith(f"{top}.") for name in names)
        ]
        options = pa.ipc.IpcReadOptions(included_fields=fields)
        return pa.ipc.open_file(file, options=options).read_all()


class Json:
    """One object a line, or an array of them. Numbers become text as written, so none is rounded.

    `names` may be given further ones, whose cells are empty. With `joins_lists`, a list is a cell.
    """

    def __init__(self, source: Source, joins_lists: bool = False) -> None:
        self.source, self._joins_lists = source, joins_lists
        self._data = source.utf8()
        self._is_array = bool(re.match(rb"\s*\[", self._data))
        self._table = pa.table({})
        if not self._is_array:
            _check_line_lengths(source, self._data)
            with suppress(ValueError, RecursionError, AttributeError, pa.ArrowNotImplementedError):
                self._table = self._parsed()
        self.names = self._table.column_names or list(
            dict.fromkeys(key for _, record in self._records() for key in record)
        )

    def read(self, positions: Sequence[int]) -> list[pa.ChunkedArray]:
        table, names = self._table, [self.names[at] for at in positions]
        absent = pa.chunked_array([pa.nulls(len(table))])
        found = [table[name] if name in table.column_names else absent for name in names]
        exact = pa.int64(), pa.string(), pa.bool_(), pa.null()
        if table.num_columns and all(column.type in exact for column in found):
            return [column.cast(TEXT) for column in found]
        # Arrow refuses a mix of numbers and text, and rounds numbers that do not fit 64 bits.
        columns: dict[str, list[str | None]] = {name: [] for name in names}
        for place, record in self._records():
            for name, column in columns.items():
                value = record.get(name)
                value = json.dumps(value) if isinstance(value, bool) else value
                if self._joins_lists and isinstance(value, list):
                    value = LIST_MARK.join(_texts_in(value))
                if not isinstance(value, str | None) or not _is_unicode(value):
                    raise InputError(
                        f"{self.source}, {place}, column {name}: "
                        f"{json.dumps(value)[:40]} is neither text nor a number."
                    )
                column.append(value)
        return [pa.chunked_array([columns[name]], TEXT) for name in names]

    def place(self, row: int) -> str:
        return next(islice(self._records(), row, None))[0]

    def _parsed(self) -> pa.Table:
        # Left to itself, Arrow would turn text that looks like a date into one.
        first = json.loads(next(filter(str.strip, _lines(self._data)), ""))
        text = [key for key, value in first.items() if isinstance(value, str)]
        table = pyarrow.json.read_json(
            pa.BufferReader(self._data),
            pyarrow.json.ReadOptions(block_size=MAX_LINE_BYTES),
            pyarrow.json.ParseOptions(pa.schema(dict.fromkeys(text, pa.string()))),
        )
        return flattened(table)

    def _records(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each object with its place."""
        decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
        texts = [self._data.decode()] if self._is_array else _lines(self._data)
        for line, text in enumerate(texts, 1):
            if not text.strip():
                continue
            records: list[Any] = [None]
            try:
                records = decoder.decode(text) if self._is_array else [decoder.decode(text)]
            except (json.JSONDecodeError, RecursionError) as error:
                line = getattr(error, "lineno", 1) if self._is_array else line
            for number, record in enumerate(records, 1):
                if not isinstance(record, dict):
                    raise InputError(
                        f"{self.source}, line {line}: not a whole JSON object. "
                        "The file must have one object on each line, or one array of objects."
                    )
                yield f"object {number}" if self._is_array else f"line {line}", _dotted(record)


def _dotted(record: dict[str, Any]) -> dict[str, Any]:
    """An object's cells under the names that `flattened` gives."""
    while dict in map(type, record.values()):
        for key in [key for key, value in record.items() if isinstance(value, dict)]:
            record |= {f"{key}.{name}": cell for name, cell in record.pop(key).items()}
    return record


def _texts_in(values: list[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, list | dict):
            yield from _texts_in(list(value.values() if isinstance(value, dict) else value))
        elif isinstance(value, str):
            yield value


def _is_unicode(text: str | None) -> bool:
    return not text or text.isascii() or not re.search("[\ud800-\udfff]", text)
