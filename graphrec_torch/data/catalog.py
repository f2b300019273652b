"""A catalogue: what is known of the items themselves, whether or not anybody has clicked them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec_torch.data.foreign import TableLike, as_frame
from graphrec_torch.data.reading import columns
from graphrec_torch.data.reading.cells import STRING, CellError, refuse, to_ids
from graphrec_torch.data.reading.columns import Aliases, Column, Role, plain
from graphrec_torch.data.reading.formats import LIST_MARK, TEXT, Adjacency
from graphrec_torch.data.reading.rows import without_null_words
from graphrec_torch.data.reading.tables import FileOptions, Table, read_table
from graphrec_torch.errors import InputError

CatalogLike: TypeAlias = TableLike | pd.Series | str | PathLike[str]
TITLE, DESCRIPTION = "title", "description"  # the attributes that are text, and not a kind
TRUTHS = {"True": "true", "TRUE": "true", "False": "false", "FALSE": "false"}  # one value each


def _names(words: str) -> frozenset[str]:
    return frozenset(words.split())


_DESCRIPTIONS = _names("description desc text summary overview abstract synopsis plot body details")
_KEYS = _names("attribute attributename key property propertyname field feature")
_VALUES = _names("value attributevalue propertyvalue")
_SEVERAL = _names("tags genres categories keywords labels topics actors authors")
# Two items are not alike because they share one of these.
_MEASURES = _names("price cost stock quantity rating url link image imageurl updatedat")
_MEASURES = _MEASURES.union(*columns.TIMESTAMP)
_MEASURE_WORD = re.compile(r"price|cost|rating|reviews|quantity|qty", re.IGNORECASE)
_ROW_NUMBERS = re.compile(r"|index|Unnamed: \d+")  # what pandas calls an index that it has saved
_KINDS = _names("category subcategory genre tag brand type color colour author artist department")
_USUAL = [*columns.TITLED, *columns.TITLE, _DESCRIPTIONS | _KEYS | _VALUES | _SEVERAL | _KINDS]
_NUMBER, _FRACTION = r"[-+]?\d+([.,]\d+)?", r"[.,]\d*[1-9]"
_AMOUNT, _LINK = r"[$€£¥]? ?\d[\d., ]*[$€£¥]?", r"https?://\S+"
_PRINTED_LIST = r"""\[(['"].*['"])?\]"""  # as pandas writes a list to a CSV file


def read_catalog(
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
) -> pd.DataFrame:
    """A file's catalogue, as `as_catalog` gives it. The file is any table that `read_log` reads.

    Without a header, the ids come first. Text beside them is the title if it seldom repeats, and
    the other columns are named by their positions.
    """
    options = FileOptions(encoding, format, separator, header, escape, joins_lists=True)
    id_role = Role(columns.TITLED, True if item is None else item, (aliases or {}).get("item"))

    def read(wanted: dict[str, int | str]) -> Table:
        roles = {key: Role([*id_role.tiers, *_USUAL], column) for key, column in wanted.items()}
        return read_table(path, roles, lambda layout, _: roles, options, is_log=True)

    first = read({"item": 0}).parts[0]
    names, numbered = first.names, [str(at) for at in range(len(first.names))]
    names = numbered if isinstance(first.reader, Adjacency) else names
    if names == numbered and not id_role.is_named:
        id_role = replace(id_role, asked=0)
    own = _id_position(id_role, names, str(path))
    keys = ["item" if at == own else f"column {at}" for at in range(len(names))]
    # By name where that is clear, since the parts of a table may order their columns differently.
    table = read(
        {keys[at]: name if name and names.count(name) == 1 else at for at, name in enumerate(names)}
    )
    cells = [without_null_words(table, key, None)[0] for key in keys]
    if title is None and names == numbered and own == 0 and _are_titles(cells[1:2]):
        title = 1
    try:
        return _long(cells, names, own, title, str(path))
    except CellError as error:
        raise InputError(f"{table.place(error.row, error.role)}: {error.problem}") from None


def as_catalog(catalog: CatalogLike) -> pd.DataFrame:
    """`item_id, attribute, value`, from a file, a table, or titles indexed by id.

    A wide table has a column for each attribute, and an item may have several rows. A long one has
    an `attribute` and a `value` column. A cell may hold a list, or several values between bars;
    commas and semicolons part them too in a column such as `tags`. A title and a description are
    text. Prices, times and other measures are left out, and `attrs["unused"]` names them.

    >>> as_catalog(pd.DataFrame({"sku": ["a"], "name": ["Halo"], "genres": ["War|Space"]}))
      item_id attribute  value
    0       a     title   Halo
    1       a    genres    War
    2       a    genres  Space
    """
    if isinstance(catalog, str | PathLike):
        return read_catalog(catalog)
    if isinstance(catalog, pd.Series):
        catalog = catalog.rename(catalog.name or TITLE).rename_axis("item_id").reset_index()
    if not isinstance(frame := as_frame(catalog), pd.DataFrame):
        raise InputError(f"A catalog is a table or a file, not a {type(catalog).__name__}.")
    role = Role(columns.TITLED)
    if role.matches([str(frame.index.name)]) and frame.index.name not in frame.columns:
        frame = frame.reset_index()
    names = list(map(str, frame.columns))
    own = _id_position(role, names, "The catalog")
    try:
        cells = [_arrow(frame.iloc[:, at]) for at in range(len(names))]
        return _long(cells, names, own, None, "The catalog")
    except CellError as error:
        raise InputError(f"Row {frame.index[error.row]} of the catalog: {error.problem}") from None


def _id_position(role: Role, names: Sequence[str], table: str) -> int:
    if len(found := role.matches(names)) != 1:
        raise InputError(
            f"{table} needs one column of item ids. Its columns: {', '.join(names)}. Call that "
            "column item_id, or on the command line as data.item calls the log's."
        )
    return found[0]


def _are_titles(second: list[pa.ChunkedArray]) -> bool:
    if not second or second[0].type != TEXT:
        return False
    cells = second[0].drop_null()
    has_words = pc.any(pc.match_substring_regex(cells, r"\pL")).as_py()
    return bool(has_words) and 2 * len(cells.unique()) > len(cells)


def _arrow(column: pd.Series) -> pa.ChunkedArray:
    try:
        return pa.table({"": pa.array(column, from_pandas=True)})[0]
    except (pa.ArrowException, OverflowError):  # lists beside text, or text beside numbers
        return pa.chunked_array([column.map(_spelt, na_action="ignore")], TEXT)


def _spelt(cell: object) -> str:
    if isinstance(cell, Iterable) and not isinstance(cell, str):
        return LIST_MARK.join(map(str, cell))
    return str(cell)


def _long(
    cells: list[pa.ChunkedArray], names: Sequence[str], own: int, title: Column, table: str
) -> pd.DataFrame:
    ids, parts, unused = to_ids(cells[own], "item"), [], []
    for name, column, rows in _attributes(cells, _column_names(names, own, title, table)):
        if (values := _values(name, column, rows)) is None:
            unused.append(name)
            continue
        refuse(ids.isna() & ids.index.isin(values.index), ids, "item", "where an id is needed.")
        owners = ids[values.index].array
        parts.append(pd.DataFrame({"item_id": owners, "attribute": name, "value": values.array}))
    if not sum(map(len, parts)):
        raise InputError(
            f"{table} has no titles, categories or tags. Its columns: {', '.join(names)}."
        )
    catalog = pd.concat(parts).drop_duplicates(ignore_index=True)
    catalog.attrs["unused"] = unused
    return catalog


def _column_names(names: Sequence[str], own: int, title: Column, table: str) -> dict[int, str]:
    """By position, what each column that describes the items is called here."""
    kept = [at for at, name in enumerate(names) if at != own and not _ROW_NUMBERS.fullmatch(name)]
    titles = [at for at in Role(columns.TITLE, title).matches(names) if at in kept]
    if title is not None and title is not False and not titles:
        raise InputError(f"{table} has no title column {title}. Its columns: {', '.join(names)}.")
    return {at: TITLE if at in titles else _described(names[at]) for at in kept}


def _described(name: str) -> str:
    return (
        DESCRIPTION if plain(name).endswith(DESCRIPTION) or plain(name) in _DESCRIPTIONS else name
    )


def _attributes(
    cells: list[pa.ChunkedArray], names: dict[int, str]
) -> Iterator[tuple[str, pa.ChunkedArray, pd.Index]]:
    """Each attribute's name, cells and rows, from its own column or from two in long form."""
    keys, values = ([at for at in names if plain(names[at]) in n] for n in (_KEYS, _VALUES))
    is_long = len(keys) == len(values) == 1
    for at, name in names.items():
        if not (is_long and at in (*keys, *values)):
            yield name, cells[at], pd.RangeIndex(len(cells[at]))
    if is_long:
        kinds, given = _text(cells[keys[0]]), cells[values[0]]
        nameless = kinds.isna() & _text(given).notna()
        refuse(nameless, kinds, f"column {keys[0]}", "where a name is needed.")
        for kind, rows in kinds.groupby(kinds, sort=False).indices.items():
            is_title = Role(columns.TITLE).matches([str(kind)])
            yield TITLE if is_title else _described(str(kind)), given.take(rows), pd.Index(rows)


def _text(cells: pa.ChunkedArray) -> pd.Series:
    text = to_ids(cells, TITLE).astype(STRING).str.strip()
    return text.mask(text == "")


def _values(name: str, cells: pa.ChunkedArray, rows: pd.Index) -> pd.Series | None:
    """An attribute's values, each under its row's number. None if it is no attribute."""
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        rows, cells = rows[pc.list_parent_indices(cells).to_numpy()], pc.list_flatten(cells)
    is_plain = not (pa.types.is_nested(cells.type) or pa.types.is_temporal(cells.type))
    if plain(name) in _MEASURES or not is_plain or pa.types.is_binary(cells.type):
        return None
    text, has_several = _text(cells).set_axis(rows).dropna(), plain(name) in _SEVERAL
    if name in (TITLE, DESCRIPTION) or text.empty:
        return text
    if text.str.fullmatch(_LINK).all():
        return None
    if _MEASURE_WORD.search(name) and text.str.fullmatch(_AMOUNT).all():
        return None
    if not has_several and text.str.fullmatch(_NUMBER).all():
        is_measure = text.str.contains(_FRACTION).any()
        return None if is_measure else text.str.replace(r"[.,]0+$", "", regex=True)
    if text.str.fullmatch(_PRINTED_LIST).all():
        return _split(text.str.slice(2, -2), r"""['"], ?['"]""")
    return _split(text, f"[{LIST_MARK},;]" if has_several else f"[{LIST_MARK}]").replace(TRUTHS)


def _split(text: pd.Series, marks: str) -> pd.Series:
    pieces = pc.split_pattern_regex(pa.table({"": text})[0], marks)
    rows = text.index[pc.list_parent_indices(pieces).to_numpy()]
    return _text(pc.list_flatten(pieces)).set_axis(rows).dropna()
