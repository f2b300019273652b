"""A benchmark as a picture."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from graphrec_torch.benchmark.comparison import STAGES, Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def chart(rows: Sequence[Row]) -> "Figure":
    """Each row's seconds by stage, beside its users a second."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 1.4 + 0.55 * len(rows)), layout="constrained")
    stages, speeds = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
    places, left = range(len(rows)), [0.0] * len(rows)
    for stage in STAGES:
        seconds = [row.seconds[stage] for row in rows]
        stages.barh(places, seconds, left=left, label=stage)
        left = [sum(pair) for pair in zip(left, seconds, strict=True)]
    labels = [f"{row.algorithm[:48]}\n{row.device}, backend={row.backend}" for row in rows]
    stages.set_yticks(places, labels, fontsize=8)
    stages.set(xlabel="seconds", ylim=(len(rows) - 0.5, -0.5))
    bars = speeds.barh(places, [row.users_per_second for row in rows], color="slategray")
    speeds.bar_label(bars, [f" {r.speedup:.1f}×" if r.speedup else " differs" for r in rows])
    speeds.set(xlabel="users a second (propagate and rank)")
    speeds.margins(x=0.2)
    for axes in (stages, speeds):
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(STAGES), frameon=False)
    return figure
