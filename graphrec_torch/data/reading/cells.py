"""From the cells of a column to ids and numbers."""

import functools
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec_torch.data.reading.formats import TEXT, empty_to_null
from graphrec_torch.errors import InputError
from graphrec_torch.output.tables import rows_spelling

STRING = pd.StringDtype("pyarrow")
POINT_ZERO = r"^(-?\d+)(?:\.0+|,0)$"  # a whole number, as pandas writes it in a column with a gap
_EXPONENT = r"^-?\d((\.\d+)?e\+\d\d?|\.\d+E\d\d?)$"  # as R, Arrow and Java write long floats
_FRACTION = r"^-?\d+[.,]\d*[1-9]\d*$"
_ROUNDED = "is a rounded id. Save ids as text or integers."


class CellError(InputError):
    """A fault in one cell. Whoever knows the file adds the line."""

    def __init__(self, role: str, row: int, problem: str) -> None:
        super().__init__(role, row, problem)
        self.role, self.row, self.problem = role, row, problem

    def __str__(self) -> str:
        return f"Column {self.role}: {self.problem}"


def refuse(faulty: Any, cells: pd.Series, role: str, problem: str) -> None:
    """Raise for the first faulty cell, if there is one. `problem` follows the cell's text."""
    faulty = np.asarray(faulty, dtype=bool)
    if faulty.any():
        row = int(faulty.argmax())
        cell = cells.iloc[row]
        shown = "an empty cell" if pd.isna(cell) else repr(str(cell)[:60])
        raise CellError(role, row, f"{shown} {problem}")


def to_series(cells: pa.ChunkedArray) -> pd.Series:
    """Text stays in Arrow, and whole numbers stay exact even where some are missing."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if cells.type in (pa.string(), TEXT, pa.string_view(), pa.null()):
        return pd.Series(pd.arrays.ArrowStringArray(empty_to_null(cells.cast(TEXT))), copy=False)
    if pa.types.is_integer(cells.type) and cells.null_count:
        dtype = pd.UInt64Dtype() if cells.type == pa.uint64() else pd.Int64Dtype()
        return cells.to_pandas(types_mapper=lambda _: dtype)
    return cells.to_pandas()


def to_ids(cells: pa.ChunkedArray, role: str) -> pd.Series:
    """Ids are whole numbers or text."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if pa.types.is_integer(kind):
        return to_series(cells)
    if pa.types.is_floating(kind):  # what pandas makes of whole numbers with gaps
        cells = pc.if_else(pc.is_nan(cells.cast(kind)), None, cells.cast(kind))
        exact = 2.0 ** (np.finfo(kind.to_pandas_dtype()).nmant + 1)
        rounded = pc.greater(pc.abs(cells), exact).fill_null(False)
        refuse(rounded, cells.to_pandas(), role, _ROUNDED)
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):
            return to_series(cells.cast(pa.int64()))
    if str(kind) == "extension<arrow.uuid>":
        return cells.to_pandas().astype(STRING)
    try:
        text = cells.cast(TEXT)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise CellError(role, 0, f"holds {kind}. Save ids as text or integers.") from None
    return to_series(text if role in ("query", "title") else _without_floats(text, role))


def _without_floats(ids: pa.ChunkedArray, role: str) -> pa.ChunkedArray:
    """`11.0` and `1e+05` are `11` and `100000`, except beside ids such as `11.5`."""
    if not any(_holds(ids, mark) for mark in ".,+"):
        return ids
    # These plain searches cost a fraction of what follows, which e-mail addresses are spared.
    signs = [pc.ends_with(ids, "0")]
    signs += [pc.match_substring(ids, mark) for mark in "+E" if _holds(ids, mark)]
    suspects = ids.filter(functools.reduce(pc.or_, signs)).unique()
    floats = suspects.filter(pc.match_substring_regex(suspects, f"{POINT_ZERO}|{_EXPONENT}"))
    if not len(floats) or pc.any(pc.match_substring_regex(ids, _FRACTION)).as_py():
        return ids
    whole = pc.replace_substring_regex(floats, POINT_ZERO, r"\1")
    long = pc.match_substring_regex(whole, _EXPONENT)
    numbers = whole.filter(long).cast(pa.float64())
    exact = pc.and_(pc.less(pc.abs(numbers), 2.0**53), pc.equal(numbers, pc.floor(numbers)))
    spelt = pc.if_else(exact, numbers, None).cast(pa.int64()).cast(TEXT)
    found = pc.index_in(ids, floats)
    mended = pc.replace_with_mask(whole, long, spelt).take(found)
    refuse(pc.and_(found.is_valid(), mended.is_null()), to_series(ids), role, _ROUNDED)
    return pc.coalesce(mended, ids)


def _holds(text: pa.ChunkedArray, character: str) -> bool:
    held = (np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in text.chunks)
    return any((part == ord(character)).any() for part in held)


def spelling(cells: pa.ChunkedArray, words: Sequence[str]) -> np.ndarray:
    """Which cells are text, and one of `words`."""
    kind = cells.type.value_type if pa.types.is_dictionary(cells.type) else cells.type
    if kind not in (pa.string(), TEXT, pa.string_view()) or not len(cells):
        return np.zeros(len(cells), bool)
    return np.concatenate([rows_spelling(chunk, words) for chunk in cells.cast(TEXT).chunks])


def to_numbers(cells: pd.Series, role: str, decimal: str | None = None) -> pd.Series:
    """Numbers written with a decimal point or a decimal comma. An empty cell is NaN."""
    if pd.api.types.is_numeric_dtype(cells):
        return cells.astype("float64")
    text = cells.astype(STRING).str.strip()
    if decimal is None and text.str.contains(",", regex=False).any():
        grouped = text.str.fullmatch(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+([.,]\d+)?").fillna(False)
        commas = text.str.contains(",", regex=False).fillna(False)
        if not (commas & ~grouped).any() or (grouped & text.str.contains(".", regex=False)).any():
            way_out = "is ambiguous. Name the decimal mark with data.decimal=point or =comma."
            refuse(grouped, cells, role, way_out)
        text = text.str.replace(",", ".", regex=False)
    elif decimal is not None:
        mark, group = (",", ".") if decimal == "comma" else (".", ",")
        grouped = text.str.fullmatch(rf"[-+]?\d{{1,3}}([{group}]\d{{3}})+([{mark}]\d+)?")
        text = text.mask(grouped.fillna(False), text.str.replace(group, "", regex=False))
        refuse(text.str.contains(group, regex=False).fillna(False), cells, role, "is not a number.")
        text = text.str.replace(mark, ".", regex=False)
    try:
        numbers = pc.cast(pa.array(text), pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        numbers = pd.to_numeric(text, errors="coerce").to_numpy("float64", na_value=np.nan)
    refuse(
        np.isnan(numbers) & text.fillna("").ne("").to_numpy(bool), cells, role, "is not a number."
    )
    return pd.Series(numbers, index=cells.index)
