"""Writing a table block by block, as CSV, TSV, Parquet or JSON Lines."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from graphrec_torch.errors import InputError
from graphrec_torch.output.files import PathLike, atomic

TEXT = pa.large_string()
FORMATS = ("csv", "tsv", "parquet", "jsonl")
BATCH_ROWS = 2**18  # large enough for a Parquet row group
PARQUET_BATCH_BYTES = 2**23  # long ids make for fewer rows
TEXT_BATCH_BYTES = 2**20  # spelling a batch out takes about ten times its size

# What R, pandas, SQL, JavaScript and Google Analytics write for an empty cell.
NULL_WORDS = ("NA", "N/A", "NULL", "null", "None", "nan", "NaN", "undefined", "\\N", "(not set)")
_FORMULA_STARTS = b"=+-@\t\r"
_SEPARATORS = b',;|\t"\r\n'
_JSON_SPECIALS = bytes(range(32)) + b'"\\\xc2\xe2'  # the last two begin Unicode's line breaks


def check_format(path: PathLike) -> str:
    """The format that the suffix of `path` asks for. Call it before the work."""
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in FORMATS:
        suffixes = ", ".join(f".{known}" for known in FORMATS)
        raise InputError(
            f"Cannot tell which format to write {path} in. End it in one of {suffixes}."
        )
    return format


def write_table(path: PathLike, blocks: Iterable[pa.Table]) -> int:
    """Write one or more blocks with the same columns to `path`, and return the number of rows.

    The file appears only when it is complete. In CSV and TSV, text that a spreadsheet would run
    as a formula gets a leading apostrophe, and `NULL_WORDS` get quotes. Parquet and JSON Lines
    keep all text exact.
    """
    format = check_format(path)
    rows = 0
    with atomic(path) as temporary, temporary.open("wb") as file:
        batches = _batches(blocks, PARQUET_BATCH_BYTES if format == "parquet" else TEXT_BATCH_BYTES)
        first = next(batches)
        with _writer(file, format, first.schema) as write:
            for batch in filter(len, chain([first], batches)):
                write(batch)
                rows += len(batch)
    return rows


def unguarded(cells: pa.Array) -> pa.Array:
    """Text without the apostrophe that CSV output puts before a formula."""
    return pc.replace_substring_regex(cells, r"^'([-=+@\t\r])", r"\1")


def rows_spelling(cells: pa.Array, words: Collection[str]) -> np.ndarray:
    """Which cells of large text are among `words`. Their bytes rule out most without hashing."""
    (data, offsets), rows = _bytes(cells), np.zeros(len(cells), bool)
    spelt = [word.encode() for word in words if word]
    if not spelt or data.max(initial=0) < min(map(max, spelt)):  # as in a column of numbers
        return rows
    ends = _among(data.take(offsets[1:] - 1), bytes(word[-1] for word in spelt))
    likely = np.flatnonzero(ends)
    starts = data.take(offsets[likely], mode="clip")
    likely = likely[_among(starts, bytes(word[0] for word in spelt))]
    rows[likely] = pc.is_in(cells.take(likely), pa.array(spelt, TEXT))
    return rows


@contextmanager
def _writer(
    file: BinaryIO, format: str, schema: pa.Schema
) -> Iterator[Callable[[pa.Table], object]]:
    if format == "parquet":
        from pyarrow.parquet import ParquetWriter

        repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
        # Ids that outgrow a small dictionary repeat too seldom to be worth hashing.
        with ParquetWriter(
            file, schema, use_dictionary=repeating, dictionary_pagesize_limit=2**18
        ) as parquet:
            yield parquet.write_table
    elif format == "jsonl":
        yield lambda batch: file.write(_json_lines(batch))
    else:
        separator = "\t" if format == "tsv" else ","
        file.write(_csv_lines(pa.table({name: [name] for name in schema.names}), separator))
        yield lambda batch: file.write(_csv_lines(batch, separator))


def _batches(blocks: Iterable[pa.Table], most_bytes: int) -> Iterator[pa.Table]:
    """The same rows in batches of even size, with plain values in place of dictionaries."""
    waiting: list[pa.Table] = []
    schema, held = None, 0
    for block in blocks:
        schema = schema or pa.schema((field.name, _plain(field.type)) for field in block.schema)
        block = block.cast(schema)
        size = min(BATCH_ROWS, most_bytes * len(block) // max(block.nbytes, 1) + 1)
        while len(block) > (room := max(size - held, 0)):
            yield pa.concat_tables([*waiting, block.slice(0, room)])
            block, waiting, held = block.slice(room), [], 0
        waiting.append(block)
        held += len(block)
    yield pa.concat_tables(waiting)


def _plain(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _csv_lines(batch: pa.Table, separator: str) -> pa.Buffer:
    # Arrow's own writer quotes either all text or none, and a TSV in quotes is of little use.
    pieces = []
    for column in batch.columns:
        cells = column.cast(TEXT).combine_chunks()
        if not _is_number(column.type):
            special = _rows_starting_with(cells, _FORMULA_STARTS) | rows_spelling(cells, NULL_WORDS)
            cells = _rewritten(cells, special | _rows_holding(cells, _SEPARATORS), _csv_cell)
        pieces += [cells, separator]
    return _joined([*pieces[:-1], "\n"], missing="")


def _csv_cell(text: str) -> str:
    plain_token = text[0] in "+-@" and all(c.isalnum() or c in "_.-" for c in text[1:])
    if ord(text[0]) in list(_FORMULA_STARTS) and not plain_token:
        text = "'" + text
    if text in NULL_WORDS or any(chr(separator) in text for separator in _SEPARATORS):
        text = '"' + text.replace('"', '""') + '"'
    return text


def _json_lines(batch: pa.Table) -> pa.Buffer:
    pieces: list[pa.Array | str] = []
    for name, column in zip(batch.column_names, batch.columns, strict=True):
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_finite(column), column, None)  # JSON has no NaN
        cells = column.cast(TEXT).combine_chunks()
        if not _is_number(column.type):
            cells = _rewritten(cells, _rows_holding(cells, _JSON_SPECIALS), _json_escaped)
            quote, nothing = pa.scalar('"', TEXT), pa.scalar("", TEXT)
            cells = pc.binary_join_element_wise(quote, cells, quote, nothing)
        pieces += [f'{"," if pieces else "{"}"{_json_escaped(name)}":', cells]
    return _joined([*pieces, "}\n"], missing="null")


def _json_escaped(text: str) -> str:
    has_line_break = any(character in text for character in "\x85\u2028\u2029")
    return json.dumps(text, ensure_ascii=has_line_break)[1:-1]


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _joined(pieces: list[pa.Array | str], missing: str) -> pa.Buffer:
    """Each row's pieces, one after the other, for all rows."""
    parts = [pa.scalar(piece, TEXT) if isinstance(piece, str) else piece for piece in [*pieces, ""]]
    lines = pc.binary_join_element_wise(*parts, null_handling="replace", null_replacement=missing)
    return pa.py_buffer(_bytes(lines)[0])


def _rewritten(cells: pa.Array, rows: np.ndarray, rewrite: Callable[[str], str]) -> pa.Array:
    """Pass the cells of the marked rows through `rewrite`, each distinct one once."""
    if not rows.any():
        return cells
    marked = cells.filter(rows).dictionary_encode()
    new = pa.array([rewrite(text) for text in marked.dictionary.to_pylist()], TEXT)
    return pc.replace_with_mask(cells, rows, new.take(marked.indices))


def _rows_starting_with(cells: pa.Array, wanted: bytes) -> np.ndarray:
    data, offsets = _bytes(cells)
    rows = offsets[:-1] < offsets[1:]
    rows[rows] = _among(data[offsets[:-1][rows]], wanted)
    return rows


def _rows_holding(cells: pa.Array, wanted: bytes) -> np.ndarray:
    data, offsets = _bytes(cells)
    rows = np.zeros(len(cells), bool)
    rows[np.searchsorted(offsets, np.flatnonzero(_among(data, wanted)), side="right") - 1] = True
    return rows


def _among(data: np.ndarray, wanted: bytes) -> np.ndarray:
    table = bytes(byte in wanted for byte in range(256))
    return np.frombuffer(data.tobytes().translate(table), bool)


def _bytes(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The UTF-8 of all cells in a row, and where each cell begins in it."""
    _, offsets, data = cells.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(cells) + 1, cells.offset * 8)
    return np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]
