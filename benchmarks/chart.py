"""Draw what peers.py wrote.

python benchmarks/chart.py peers.json peers.png
"""

import json
import sys
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

if __name__ == "__main__":
    source, picture = sys.argv[1:]
    report = json.loads(Path(source).read_text())
    jobs = list(
        pd.DataFrame(report["results"])
        .dropna(subset=["ratio", "disagreement"])
        .groupby(["method", "data"], sort=False)
    )
    rows = -(-len(jobs) // 3)
    figure = Figure(figsize=(11, 2.1 * rows + 0.4), layout="constrained")
    for place, ((method, data), results) in enumerate(jobs, 1):
        axes, results = figure.add_subplot(rows, 3, place), results.sort_values("seconds")
        colours = [
            "tab:orange" if name == "graphrec-torch" else "slategray" for name in results["name"]
        ]
        bars = axes.barh(results["name"], results["seconds"], color=colours)
        axes.bar_label(
            bars,
            [f" {s:,.0f} s" if s >= 100 else f" {s:.2f} s" for s in results["seconds"]],
            fontsize=8,
        )
        axes.set_title(f"{method.replace('aW2', 'aW²')} on {data}", fontsize=10, loc="left")
        axes.set(xticks=[], ylim=(len(results) - 0.5, -0.5))
        axes.margins(x=0.3)
        axes.tick_params(labelsize=8)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    hardware = report["machine"]["cpu"]
    figure.suptitle(f"Exact lists for every user: {hardware}, {report['threads']} CPU threads")
    figure.savefig(picture, dpi=110)
