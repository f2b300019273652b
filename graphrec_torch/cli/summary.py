"""What a run read and used, as labelled lines."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd
import torch

from graphrec_torch.cli.terminal import plain, say
from graphrec_torch.data.datasets import Dataset
from graphrec_torch.graph.graph import LAYERS, Graph
from graphrec_torch.recommender import Recommender

_MERGES = {"pairs": ("repeats", "a user-item pair"), "spellings": ("other spellings", "a query")}


def fact(label: str, text: object) -> None:
    """One line of a summary, such as `Device     cpu`."""
    say(f"{label:<10} {plain(text)}")


def counted(number: int, plural: str) -> str:
    """As in `1 query` and `2,000 queries`."""
    singular = plural[:-3] + "y" if plural.endswith("ies") else plural[:-1]
    return f"{number:,} {singular if number == 1 else plural}"


def show_data(dataset: Dataset) -> None:
    """The source, its credit, the columns used, and the rows read and filtered."""
    source = dataset.log.attrs["source"]
    fact("Data", f"{dataset.name} (synthetic)" if dataset.synthetic else dataset.name)
    if dataset.credit:
        fact("", dataset.credit)
    show_columns(dataset.log, "Columns")
    low = source["rows_below_min_rating"]
    filtered = f"{low:,} filtered, as rated below data.min_rating" if low else "none filtered"
    no_item = int(dataset.log["item_id"].isna().sum())
    searches = f", {no_item:,} of them with no item" if no_item else ""
    fact("Rows", f"{source['rows']:,} read{searches}; {filtered}")


def show_columns(log: pd.DataFrame, label: str) -> None:
    used = log.attrs["source"]["columns"]
    fact(label, ", ".join(f"{role}={name}" for role, name in used.items()))


def show_graph(graph: Graph) -> None:
    """The graph's size, and what was merged to make it."""
    merges = [
        f"{counted(count, plural)} of {what}"
        for key, (plural, what) in _MERGES.items()
        if (count := graph.merged.get(key))
    ]
    if merges:
        fact("Merged", "; ".join(merges))
    layers = dict.fromkeys([*LAYERS, *(end for ends in graph.parts.ends.values() for end in ends)])
    sizes = {layer: len(graph.ids(layer)) for layer in layers}
    fact("Graph", ", ".join(counted(size, layer) for layer, size in sizes.items() if size))
    sets = {name: edges for name, edges in graph.edge_sets.items() if name != "rejected"}
    edges = [f"{each._nnz():,} {name.replace('_', '-')}" for name, each in sets.items()]
    fact("Edges", ", ".join(edges) + (", weighted" if graph.weights else ""))


def show_recommender(recommender: Recommender) -> None:
    """The algorithm, the device really used, and what `auto` chose if it did."""
    if recommender.choice is not None:
        say(f"\n{recommender.choice}\n")
    fact("Algorithm", recommender.algorithm)
    device, settings = recommender.device, recommender.settings
    if device.type == "cuda":
        here = f"{device}, {torch.cuda.get_device_name(device)}"
    else:
        here = f"cpu, {counted(settings.thread_count(), 'threads')}"
    fact("Device", here)
    if cluster := settings.cluster:
        fact("Cluster", cluster)


@dataclass
class Stopwatch:
    """The seconds that each stage of a run took."""

    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[name] = time.perf_counter() - start

    def show(self) -> None:
        stages = ", ".join(f"{name} {seconds:.2f}" for name, seconds in self.seconds.items())
        fact("Time", f"{sum(self.seconds.values()):.2f} s: {stages}")
