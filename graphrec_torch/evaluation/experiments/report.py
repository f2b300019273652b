"""A report: one self-contained HTML page, with its figures and numbers as files beside it."""

import base64
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

import pandas as pd
import pyarrow as pa

from graphrec_torch.evaluation.experiments.figures import Chart
from graphrec_torch.evaluation.record import versions
from graphrec_torch.output.files import PathLike, atomic, reporting_failure
from graphrec_torch.output.tables import write_table

_CSS = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
p { overflow-wrap: break-word }
table { display: block; overflow-x: auto; border-collapse: collapse }
th, td { padding: .25rem .8rem; text-align: left; vertical-align: top }
.figure { white-space: nowrap; font-variant-numeric: tabular-nums }
tr { border-bottom: 1px solid #ddd }
img { width: 34rem; max-width: 100% }
mark { background: #cfe8d5; font-weight: 600 }
pre { white-space: pre-wrap; overflow-wrap: break-word; font-size: .8rem }
"""
_VIEWPORT = '<meta name="viewport" content="width=device-width, initial-scale=1">'
_FIGURE = re.compile(r"[-+\d.,± ]+")


class Marked(str):
    """Text that a table highlights."""


@dataclass(frozen=True)
class Section:
    """`numbers` go to a CSV file. The page shows the chart, or the table, or both."""

    name: str
    title: str
    text: str
    numbers: pd.DataFrame
    chart: Chart | None = None
    table: pd.DataFrame | None = None


@dataclass(frozen=True)
class Report:
    """`facts` head the page. Every file's name starts with `name`."""

    name: str
    title: str
    facts: Mapping[str, object]
    sections: Sequence[Section]

    def write(
        self, folder: PathLike, about: Mapping[str, object], run: Mapping[str, object]
    ) -> Path:
        """Write everything, and return the page's path. `about` adds facts; `run` is recorded."""
        stem = Path(folder).expanduser() / self.name
        libraries = versions("matplotlib")
        provenance = json.dumps({**run, "versions": libraries}, indent=2, ensure_ascii=False)
        files = {"-run.json": provenance.encode(errors="backslashreplace")}
        body = [_tag("h1", self.title), "<table>"]
        body += [
            f"<tr>{_tag('th', label)}{_tag('td', fact)}</tr>"
            for label, fact in {**about, **self.facts}.items()
        ]
        body.append("</table>")
        for section in self.sections:
            images = section.chart.images() if section.chart else {}
            files |= {f"-{section.name}.{suffix}": image for suffix, image in images.items()}
            body += _section(section, images.get("png"))
        body += [_tag("h2", "Configuration, seed and versions"), _tag("pre", provenance)]
        head = f'<meta charset="utf-8">{_VIEWPORT}{_tag("title", self.title)}<style>{_CSS}</style>'
        page = "\n".join(['<!doctype html><html lang="en">', head, *body, "</html>"])
        files[".html"] = page.encode(errors="backslashreplace")

        with reporting_failure(folder):
            stem.parent.mkdir(exist_ok=True)
        for section in self.sections:
            numbers = pa.Table.from_pandas(section.numbers, preserve_index=False)
            write_table(f"{stem}-{section.name}.csv", [numbers])
        for ending, content in files.items():
            with atomic(f"{stem}{ending}") as file:
                file.write_bytes(content)
        return stem.with_suffix(".html")


def _section(section: Section, png: bytes | None) -> list[str]:
    parts = [_tag("h2", section.title), _tag("p", section.text)]
    if png:
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        parts.append(f'<img alt="{escape(section.title)}" src="{source}">')
    if (table := section.table) is not None:
        rows = ["".join(_tag("th", name) for name in table)]
        rows += ["".join(_tag("td", cell) for cell in row) for row in table.to_numpy(object)]
        parts += ["<table>", *(f"<tr>{row}</tr>" for row in rows), "</table>"]
    return parts


def _tag(name: str, text: object) -> str:
    inner = (
        _tag("mark", f"✓\N{NO-BREAK SPACE}{text}")
        if isinstance(text, Marked)
        else escape(str(text))
    )
    kind = ' class="figure"' if _FIGURE.fullmatch(str(text)) else ""
    return f"<{name}{kind}>{inner}</{name}>"
