import sys
import time

import pytest

from graphrec_torch.cli import terminal


@pytest.fixture
def shown(monkeypatch, capsys):
    """The lines of a table on a terminal of 80 columns."""

    def show(*arguments, **options):
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        monkeypatch.setenv("COLUMNS", "80")
        monkeypatch.setenv("TERM", "xterm")
        terminal.show_table(*arguments, **options)
        lines = capsys.readouterr().out.splitlines()
        assert max(map(len, lines)) <= 80
        return lines

    return show


def test_every_figure_of_a_wide_table_is_whole_and_beside_its_label(shown):
    rows = [
        [name, *(f"0.{row}{column}34 ± 0.0012" for column in range(7))]
        for row, name in enumerate(["recall@20", "personalisation@20"])
    ]
    lines = shown(["metric", *(f"algorithm_{n}" for n in range(7))], rows, figures=True)
    for name, *figures in rows:
        assert all(any(name in line and figure in line for line in lines) for figure in figures)


def test_short_text_among_numbers_is_not_folded(shown):
    row = ["cpu", "torch_sparse", *[0.0001234] * 5, 1234567, "123.4 MiB", "5.7×"]
    words = " ".join(shown([f"column{n}" for n in range(10)], [row])).split()
    assert {"torch_sparse", "1234567", "123.4", "5.7×"} <= set(words)
    assert words.count("0.0001234") == 5


def test_long_titles_give_way_so_that_a_list_stays_one_table(shown):
    columns = ["History", "Rank", "Item", "Score"]
    header, _, line = shown(columns, [["h" * 90, 1, "i" * 90, 0.25]], clip=True)
    assert header.split() == columns
    assert line.endswith("0.2500")


def test_without_a_terminal_a_line_a_minute_gives_the_time_left(monkeypatch, capsys):
    now = 0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    with terminal.progress("Ranking") as report:
        for now in range(0, 150, 10):
            report(1000 + now, 4660)  # resumed at 1,000, and one a second since
    assert capsys.readouterr().err.splitlines() == [
        "Ranking: 1,060 of 4,660, 1:00:00 left",
        "Ranking: 1,120 of 4,660, 0:59:00 left",
    ]
