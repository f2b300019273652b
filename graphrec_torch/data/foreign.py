"""Tables of other libraries, such as Polars, Arrow and DuckDB, as pandas DataFrames."""

from contextlib import suppress
from typing import Protocol, TypeAlias, TypeGuard, TypeVar, overload

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec_torch.data.reading.cells import to_ids, to_series
from graphrec_torch.data.reading.formats import TEXT, flattened, without_views
from graphrec_torch.errors import InputError

_NARROW = 16  # columns; few catalogues are so small, and few logs are wider
_TOP_RATING = 10
_Other = TypeVar("_Other")


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class LazyFrame(Protocol):
    def collect(self) -> object: ...

    def collect_schema(self) -> object: ...


TableLike: TypeAlias = pd.DataFrame | ArrowStream | LazyFrame


def is_table(given: object) -> TypeGuard[TableLike]:
    """Judged by the class, since asking a lazy table for an attribute can run its query."""
    kind = type(given)
    has_columns = hasattr(kind, "columns") or hasattr(kind, "schema")
    return has_columns and (hasattr(kind, "__arrow_c_stream__") or _is_lazy(given))


def _is_lazy(given: object) -> TypeGuard[LazyFrame]:
    return hasattr(type(given), "collect_schema") and hasattr(type(given), "collect")


@overload
def as_frame(given: TableLike) -> pd.DataFrame: ...
@overload
def as_frame(given: TableLike | _Other) -> pd.DataFrame | _Other: ...
def as_frame(given: object) -> object:
    """Any table as a DataFrame with exact ids. What is no table is returned as it is.

    This runs a lazy table's query and uses up a stream, so a caller keeps the result.
    """
    if isinstance(given, pd.DataFrame) or not is_table(given):
        return given
    try:
        table = flattened(pa.table(given.collect() if _is_lazy(given) else given))
    except pa.ArrowException as error:
        raise InputError(f"This {type(given).__name__} cannot be read: {error}") from None
    frame = pd.DataFrame(dict(enumerate(map(_series, table.columns))), copy=False)
    return frame.set_axis(table.column_names, axis=1)


def as_column(given: object) -> object:
    """Another library's column, or a table of one column, as a Series. Else `given` itself."""
    if is_table(given):
        frame = as_frame(given)
        if frame.shape[1] != 1:
            raise InputError("A list of ids is needed here, not a table. Pass one column.")
        return frame.iloc[:, 0]
    if hasattr(type(given), "__arrow_c_stream__") and not isinstance(given, pd.Series):
        return _series(pa.chunked_array(given))
    return given


def refuse_rows(matrix: object, name: str) -> None:
    """Refuse what would pass for a matrix, but may be the rows of a log, as `df.values` is."""
    is_listed = isinstance(matrix, list) and any(isinstance(row, tuple) for row in matrix[:1])
    if is_listed or (isinstance(matrix, list | tuple | np.ndarray) and _has_id_columns(matrix)):
        raise InputError(
            f"{name} looks like the rows of a table, with ids in its columns. If it is, give "
            "pd.DataFrame(rows, columns=['user_id', 'item_id', ...]), to fit or Graph.from_log. "
            "If it is a matrix or an edge_index, give it as a torch tensor or a SciPy matrix."
        )


def _has_id_columns(matrix: list[object] | tuple[object, ...] | np.ndarray) -> bool:
    cells: np.ndarray = np.empty((0, 0))
    with suppress(TypeError, ValueError, RuntimeError):  # as for (edge_index, weights)
        cells = np.asarray(matrix)
    if cells.ndim != 2 or not cells.size or cells.dtype.kind != "f":
        return False  # whole numbers are never taken for a dense matrix
    whole = (np.isnan(cells) | (cells == np.floor(cells))).all(0)
    if cells.shape[1] <= _NARROW:
        return bool(whole.sum() > 1 and (cells[:, whole] > 1).any())
    return bool((whole & ((cells > _TOP_RATING).mean(0) > 0.5)).sum() > 1)


def _series(column: pa.ChunkedArray) -> pd.Series:
    # Whole decimals, as DuckDB's HUGEINT and its 7.000 are, may be ids.
    if pa.types.is_decimal(column.type) and _is_whole(column):
        return to_ids(column, "id")
    if pa.types.is_date(column.type):
        return column.to_pandas(date_as_object=False)
    if pa.types.is_boolean(column.type) and column.null_count:
        return column.to_pandas(types_mapper=lambda _: pd.BooleanDtype())
    return to_series(without_views(column))


def _is_whole(decimals: pa.ChunkedArray) -> bool:
    return not pc.any(pc.match_substring_regex(decimals.cast(TEXT), r"\.\d*[1-9]|[1-9]E-")).as_py()
