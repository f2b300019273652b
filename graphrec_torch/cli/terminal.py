"""Text, tables and progress bars. Whatever a log holds stays text: no markup, no control codes."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path
from typing import TextIO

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
    Text too wide for the terminal wraps, or with `clip` ends in an ellipsis.
    For a DataFrame: `show_table(frame.columns, frame.itertuples(index=False))`.
    """
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at, name in enumerate(columns):
        numeric = (figures and at > 0) or any(isinstance(row[at], Real) for row in rows)
        table.add_column(Text(plain(name)), justify="right" if numeric else "left", no_wrap=numeric)
    for row in rows:
        table.add_row(
            *(
                Text(_cell(value), no_wrap=clip, overflow="ellipsis" if clip else "fold")
                for value in row
            )
        )
    # A pipe gets whole lines.
    console = Console(width=None if sys.stdout.isatty() else 1000, color_system=None)
    with console.capture() as captured:
        console.print(table)
    if title:
        say(plain(title))
    _write("\n".join(line.rstrip() for line in captured.get().splitlines()), sys.stdout)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield `report(done, total)`, which moves a bar on standard error if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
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
