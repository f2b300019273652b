"""How a text table is laid out, judged from its first lines."""

import csv
import functools
import importlib.util
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from types import ModuleType

from graphrec_torch.data.reading.sources import BLANK
from graphrec_torch.errors import InputError
from graphrec_torch.output.tables import NULL_WORDS

SEPARATORS = ("\t", "::", "|", ";", ",")  # those least likely to be part of a cell come first
_MAX_TITLE_ROWS = 30
FRAME = re.compile(r"[+:]?-{3,}[-+:]*|\(\d+ rows?( affected)?\)")  # as SQL shells print a table

Row = tuple[int, list[str]]
"""A row's first line, counted from 1, and its cells."""


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str] | None
    skipped_lines: int  # those above the first row of data
    sample: list[list[str]]  # the first rows of data
    doubt: str | None = None  # why the first row may be the other thing: "numbers", "words", "name"

    @property
    def width(self) -> int:
        return len(self.header or self.sample[0])


def one_byte(separator: str) -> str:
    """CSV parsers take one byte, so ASCII's unit separator stands in for `::` and the like."""
    return separator if len(separator.encode()) == 1 else "\x1f"


@functools.cache
def _unlimited_csv() -> ModuleType:
    """Our own copy of Python's CSV parser, since its limit on a cell's size is the module's."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    spec.loader.exec_module(parser := importlib.util.module_from_spec(spec))
    parser.field_size_limit(2**31 - 1)  # our limit is on lines, and is checked elsewhere
    return parser


def split_rows(lines: Iterable[str], separator: str, quoted: bool = True) -> Iterator[Row]:
    """The rows that are not blank. Slow, so only for a file's head and for finding a fault."""
    if separator == " ":
        lines = (" ".join(line.split()) for line in lines)
    elif one_byte(separator) != separator:
        lines = (line.replace(separator, one_byte(separator)) for line in lines)
    reader = _unlimited_csv().reader(
        lines,
        delimiter=one_byte(separator),
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=separator != " ",
    )
    line = 1
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield line, cells
        line = reader.line_num + 1


def find_layout(
    head: list[str],
    name: str,
    count_known: Callable[[Sequence[str]], int],
    separator: str | None,
    header: bool | None,
    is_log: bool,
) -> Layout:
    """Find the separator and the header. `count_known` counts the column names in a row.

    Only a log may be split at spaces: titles and lists of ids have spaces in their cells.
    """
    if head and head[0].startswith("%%MatrixMarket"):
        raise InputError(
            f"{name} is a Matrix Market file, not a log. In Python, give scipy.io.mmread's matrix "
            "to fit; or save one row an event, under the header user,item."
        )
    candidates = [separator] if separator else [*SEPARATORS, " "] if is_log else [*SEPARATORS]
    splits = {candidate: list(split_rows(head, candidate)) for candidate in candidates}
    splits = {key: _without_remarks(rows) for key, rows in splits.items() if rows}
    if not any(line.strip(BLANK) for line in head) or not splits:
        return Layout(",", None, len(head), [])

    if header is not False and (found := _named_header(splits, count_known)):
        chosen, at = found
        rows = splits[chosen]
        _check_titles(rows[:at], rows[at], name)
        return _layout(chosen, head, rows[at:], has_header=True)

    preamble = _preamble_lines(head)
    splits = {key: [row for row in rows if row[0] > preamble] for key, rows in splits.items()}
    chosen = separator or _steadiest(splits)
    rows = splits.get(chosen, [])
    doubt = None
    if header is None:
        header, doubt = _judge_first_row([cells for _, cells in rows], count_known, is_log)
    return replace(_layout(chosen, head, rows, header), doubt=doubt)


def _without_remarks(rows: list[Row]) -> list[Row]:
    """Of the comments at the top, only one as wide as the rows below it can be their header."""
    count = next((at for at, (_, cells) in enumerate(rows) if not _is_comment(cells[0])), 0)
    comments = [(line, cells[len(cells[0]) == 1 :]) for line, cells in rows[:count]]
    fitting = [row for row in comments if len(row[1]) == len(rows[count][1])]
    has_number_column = count == 1 and rows[0][1][0] == "#" and len(rows[0][1]) == len(rows[1][1])
    return rows if has_number_column else fitting + rows[count:]


def _is_comment(line: str) -> bool:
    return line in ("#", "%") or line.startswith(("# ", "% ", "%%"))


def _layout(separator: str, head: list[str], rows: list[Row], has_header: bool) -> Layout:
    data = rows[1:] if has_header else rows
    if has_header and data and all(map(FRAME.fullmatch, filter(None, data[0][1]))):
        data = data[1:]
    skipped = data[0][0] - 1 if data else len(head)
    header = rows[0][1] if has_header and rows else None
    return Layout(separator, header, skipped, [cells for _, cells in data])


def _named_header(
    splits: dict[str, list[Row]], count_known: Callable[[Sequence[str]], int]
) -> tuple[str, int] | None:
    """The separator and row that name the most columns: two, or all of a one-column list."""
    best, most = None, 0
    one_column = all(_steadiness(rows) <= 0.5 for rows in splits.values())
    for separator, rows in splits.items():
        if separator == " " and best:
            continue  # a title such as "User and item ratings" is no header
        for at, (line, cells) in enumerate(islice(rows, _MAX_TITLE_ROWS + 1)):
            known = count_known(cells)
            # In the middle of a list, a word such as "book" is an id.
            opens = at == 0 or rows[at - 1][0] < line - 1 or cells[0].lower().endswith("id")
            if known > most and (known >= 2 or (one_column and len(cells) == 1 and opens)):
                best, most = (separator, at), known
    if best and best[0] == " " and _steadiest(splits) != " ":
        return None
    return best


def _check_titles(above: list[Row], header: Row, name: str) -> None:
    """Rows above the header are skipped, so refuse any that could be data."""
    for line, cells in above:
        is_full = sum(map(bool, cells)) >= sum(map(bool, header[1]))
        is_prose = re.search(r"^#|[ :=]", cells[0]) or (len(cells) == 2 and " " in cells[1])
        if is_full and not is_prose:
            raise InputError(
                f"{name}, line {line}: looks like data, but the header is on line {header[0]}. "
                "Move the header to the top, or set data.header=false."
            )


def _preamble_lines(head: list[str]) -> int:
    """With no header to go by, only comments, or a title with a blank row below it, are skipped."""
    bare = [line.strip(BLANK) for line in head]
    is_title = re.fullmatch(r"[^\W\d]+ [^\W\d][^\t,;|]*", bare[0]) and bare[1:2] == [""]
    start = 1 if is_title and any(re.search(r"[\t,;|]|::", line) for line in bare) else 0
    is_skipped = [not line or _is_comment(line) for line in bare]
    return next((at for at in range(start, len(head)) if not is_skipped[at]), len(head))


def _steadiness(rows: list[Row]) -> float:
    """The share of rows that have the commonest number of cells, if that is two or more."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    return max(widths.values(), default=0) / max(len(rows), 1)


def _steadiest(splits: dict[str, list[Row]]) -> str:
    marks = [separator for separator in splits if separator != " "]
    split = [
        mark for mark in marks if 2 * sum(len(c) > 1 for _, c in splits[mark]) > len(splits[mark])
    ]
    if split:
        return max(split, key=lambda separator: _steadiness(splits[separator]))
    return " " if " " in splits else "\t"


def _judge_first_row(
    rows: list[list[str]], count_known: Callable[[Sequence[str]], int], is_log: bool
) -> tuple[bool, str | None]:
    """Is a first row with few usual names a header, and what leaves a doubt? See `Layout`."""
    if not rows:
        return False, None
    first, *rest = rows
    columns = [[row[at] for row in rest if at < len(row) and row[at]] for at in range(len(first))]
    is_new = [cell not in below for cell, below in zip(first, columns, strict=True)]
    counting = [str(at) for at in range(len(first))]
    if is_log and len(first) > 2 and first == ["", *counting[:-1]]:  # pandas, with its index
        return True, None
    if first == counting and rest and (len(first) > 2 or is_new[0]):
        return False, "numbers"
    if any(re.fullmatch(r"[-\d.,: /]+", cell) or cell in NULL_WORDS for cell in first):
        return False, None
    is_wordy = not re.search(r"\d", "".join(first))
    numbered = [c for c in columns if is_log and len(c) > 1 and all(re.search(r"\d", v) for v in c)]
    if any(all(re.fullmatch(r"[-\d.,: /]+", value) for value in below) for below in numbered):
        return True, None
    if any(new and count_known([cell]) for cell, new in zip(first, is_new, strict=True)):
        return True, "name"
    if is_wordy and numbered:
        return True, "words"
    return False, "words" if is_wordy and rest and all(is_new) else None


def is_adjacency(layout: Layout) -> bool:
    """Is this `user item item ...`, one line a user, and not a table with a faulty row?"""
    if layout.header or layout.separator not in (" ", "\t"):
        return False
    rows = [" ".join(cells).split() for cells in layout.sample]
    widths = Counter(map(len, rows))
    has_digit = {any(map(str.isdigit, item)) for row in rows for item in row[1:]}
    is_ragged = max(widths.values()) < 0.9 * len(rows)
    if not is_ragged or len(has_digit) != 1 or len({row[0] for row in rows}) < len(rows):
        return False
    if layout.separator == " ":
        return True
    is_spaced = any(" " in cell for cells in layout.sample for cell in cells)
    return all("".join(row).isdecimal() for row in rows) and (is_spaced or len(widths) > 2)
