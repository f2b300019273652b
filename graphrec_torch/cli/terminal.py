"""Text, tables and progress bars. Whatever a log holds stays text: no markup, no control codes."""

import logging
import os
import re
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from numbers import Integral, Real
from pathlib import Path
from typing import Literal, TextIO

SECONDS_BETWEEN_LINES = 60  # of progress, where there is no terminal
_GAP = 2  # between a table's columns
_SHORT_TEXT = 20  # a cell up to this wide is never wrapped
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(value: object) -> str:
    """One line of text, with each control character spelt out, as in `\\x1b`."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(value))


def say(text: object = "") -> None:
    """Print results, of one line or several, on standard output."""
    _write("\n".join(map(plain, str(text).split("\n"))), sys.stdout)


def note(text: object) -> None:
    """Print one line on standard error."""
    _write(plain(text), sys.stderr)


def show_table(
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    title: str = "",
    clip: bool = False,
    figures: bool = False,
) -> None:
    """Print a table. Numbers go to the right, floats with four digits; None is left blank.

    With `figures`, all columns but the first hold numbers that are already written out.
    Long text wraps to fit the terminal, or with `clip` ends in an ellipsis. Numbers and short
    text stay whole: the columns that do not fit follow in another table, with the same labels.
    For a DataFrame: `show_table(frame.columns, frame.itertuples(index=False))`.
    """
    from rich import box
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows, names = list(rows), [plain(name) for name in columns]
    cells = [[_cell(row[at]) for row in rows] for at in range(len(names))]
    numeric = [
        (figures and at > 0) or any(isinstance(row[at], Real) for row in rows)
        for at in range(len(names))
    ]
    least, most = [], []
    for name, column, is_number in zip(names, cells, numeric, strict=True):
        widest = max(map(cell_len, column), default=0)
        word = min(max(map(cell_len, name.split()), default=1), _SHORT_TEXT)
        least.append(max(word, widest if is_number else min(widest, _SHORT_TEXT)))
        most.append(max(cell_len(name), widest, 1))

    # A pipe gets whole lines.
    console = Console(width=None if sys.stdout.isatty() else 1000, color_system=None)
    labels = max(numeric.index(True) if True in numeric else 1, 1)
    if title:
        say(plain(title))
    for number, group in enumerate(_column_groups(least, labels, console.width)):
        widths = {at: most[at] for at in group}
        for _ in range(sum(widths.values()) + _GAP * (len(group) - 1) - console.width):
            if shrinkable := [at for at in group if widths[at] > least[at]]:
                widths[max(shrinkable, key=widths.__getitem__)] -= 1
        table = Table(
            box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, _GAP - 1, 0, 0)
        )
        for at in group:
            justify: Literal["left", "right"] = "right" if numeric[at] else "left"
            table.add_column(Text(names[at], overflow="fold"), justify=justify, width=widths[at])
        for row in zip(*(cells[at] for at in group), strict=True):
            table.add_row(
                *(Text(cell, no_wrap=clip, overflow="ellipsis" if clip else "fold") for cell in row)
            )
        with console.capture() as captured:
            console.print(table)
        lines = [""] * (number > 0) + captured.get().splitlines()
        _write("\n".join(line.rstrip() for line in lines), sys.stdout)


def _column_groups(widths: list[int], labels: int, room: int) -> list[list[int]]:
    """The columns of each table that fits. Every one begins with the first `labels` columns."""
    groups = [list(range(labels))]
    for at in range(labels, len(widths)):
        needed = sum(widths[column] + _GAP for column in groups[-1]) + widths[at]
        if needed > room and len(groups[-1]) > labels:
            groups.append(list(range(labels)))
        groups[-1].append(at)
    return groups


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield `report(done, total)`, which moves a bar on a terminal, or else prints lines."""
    if not sys.stderr.isatty():
        yield _ProgressLines(label).report
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left"),
        console=Console(stderr=True),
        transient=True,
        speed_estimate_period=3600,  # a large block can outlast the default of 30 seconds
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(plain(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


class _ProgressLines:
    """A line a minute, for a log file. Reports come from several threads."""

    def __init__(self, label: str):
        self.label, self.lock, self.printed = label, threading.Lock(), time.monotonic()
        self.first: tuple[float, int] | None = None  # a resumed run does not begin at 0

    def report(self, done: int, total: int) -> None:
        with self.lock:
            now = time.monotonic()
            began, done_before = self.first = self.first or (now, done)
            if now - self.printed < SECONDS_BETWEEN_LINES:
                return
            self.printed, line = now, f"{self.label}: {done:,} of {total:,}"
            if done > done_before:
                left = (now - began) * (total - done) / (done - done_before)
                line += f", {timedelta(seconds=round(left))} left"
            note(line)


@contextmanager
def plain_warnings(plan: bool = False) -> Iterator[None]:
    """Show warnings, logged or raised, as single lines; with `plan`, the engine's plans too."""
    package, engine = map(logging.getLogger, ("graphrec_torch", "graphrec_torch.engine"))
    handler, level = _Notes(), engine.level
    package.addHandler(handler)
    engine.setLevel(logging.INFO if plan else level)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(" ".join(str(message).split()))
            yield
    finally:
        package.removeHandler(handler)
        engine.setLevel(level)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        for line in record.getMessage().split("\n"):
            note(line)


def _write(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:  # the reader has left, but the run may still have files to write
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def _cell(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{value:,.1f}" if abs(float(value)) >= 1000 else f"{value:#.4g}"
    return "" if value is None else plain(value)
