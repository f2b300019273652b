"""Line charts, sized for one column of a paper."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import cycle

import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers serve in grey.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS, _DASHES = "os^Dv", ("-", "--", "-.", ":")
_STYLE = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "0.92",
    "lines.linewidth": 1.2,
    "lines.markersize": 3.2,
    "legend.edgecolor": "0.85",
    "legend.fancybox": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}
_NO_DATE = {"png": {}, "pdf": {"CreationDate": None}}  # so that a rerun gives the same bytes


@dataclass(frozen=True)
class Chart:
    """Each line is a table of x, y and perhaps a band's half width. `marks` are lone points."""

    x_label: str
    y_label: str
    lines: Mapping[str, pd.DataFrame]
    marks: Mapping[str, list[tuple[float, float]]] = field(default_factory=dict)

    def images(self) -> dict[str, bytes]:
        """The chart as a PNG and as a PDF, by suffix."""
        files = {suffix: io.BytesIO() for suffix in _NO_DATE}
        with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
            figure = self._draw()
            for suffix, file in files.items():
                figure.savefig(file, format=suffix, dpi=300, metadata=_NO_DATE[suffix])
        return {suffix: file.getvalue() for suffix, file in files.items()}

    def _draw(self) -> Figure:
        figure = Figure(figsize=(3.5, 2.6), layout="constrained")
        axes = figure.subplots()
        styles = zip(cycle(_COLOURS), cycle(_MARKERS), cycle(_DASHES))
        for line, (colour, marker, dashes) in zip(self.lines.values(), styles, strict=False):
            x, y, *band = (line[column] for column in line)
            every = 1 if len(x) <= 25 else len(x) // 7
            axes.plot(x, y, color=colour, marker=marker, linestyle=dashes, markevery=every)
            for width in band:
                axes.fill_between(x, y - width, y + width, color=colour, alpha=0.18, linewidth=0)
            if pd.api.types.is_integer_dtype(x):
                axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            if pd.api.types.is_integer_dtype(y):
                axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
                axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        for points in self.marks.values():
            axes.plot(*zip(*points, strict=True), "*", color=_COLOURS[1], markersize=8)
        axes.set(xlabel=self.x_label, ylabel=self.y_label)
        if len(labels := [*self.lines, *self.marks]) > 1:
            axes.legend(axes.lines, labels)
        return figure
