"""From the cells of a column to ids and numbers."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec_torch.data.reading.formats import TEXT, empty_to_null
from graphrec_torch.errors import InputError

STRING = pd.StringDtype("pyarrow")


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
        refuse(rounded, cells.to_pandas(), role, "is a rounded id. Save ids as text or integers.")
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):
            return to_series(cells.cast(pa.int64()))
    if str(kind) == "extension<arrow.uuid>":
        return cells.to_pandas().astype(STRING)
    try:
        return to_series(cells.cast(TEXT))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise CellError(role, 0, f"holds {kind}. Save ids as text or integers.") from None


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
