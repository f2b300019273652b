"""What a run read and used, as labelled lines."""

import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd
import torch

from graphrec_torch.cli.terminal import plain, say
from graphrec_torch.data.datasets import Dataset
from graphrec_torch.data.reading.columns import has_ratings
from graphrec_torch.data.reading.kinds import weight_of
from graphrec_torch.graph.graph import LAYERS, Graph
from graphrec_torch.recommender import Recommender

_NO_CLICK = {
    "totals": "left out as totals",
    "left_out": "left out by data.events",
    "rows_below_min_rating": "filtered, as rated below data.min_rating",
    "rows_without_user": "with no user",
    "rows_without_item": "with no item",
    "rows_of_negative_weight": "with a negative weight",
    "rows_of_zero_weight": "with a weight of 0",
}
_MERGES = {"pairs": ("repeats", "a user-item pair"), "spellings": ("other spellings", "a query")}


def fact(label: str, text: object) -> None:
    """One line of a summary, such as `Device     cpu`."""
    say(f"{label:<10} {plain(text)}")


def counted(number: int, plural: str) -> str:
    """As in `1 query` and `2,000 queries`."""
    singular = plural[:-3] + "y" if plural.endswith("ies") else plural[:-1]
    return f"{number:,} {singular if number == 1 else plural}"


def show_data(dataset: Dataset) -> None:
    """The source, its credit, and what became of every column and every row."""
    source = dataset.log.attrs["source"]
    fact("Data", f"{dataset.name} (synthetic)" if dataset.synthetic else dataset.name)
    if dataset.credit:
        fact("", dataset.credit)
    show_columns(dataset.log, "Columns")
    if unused := source["unused_columns"]:
        fact("Unused", ", ".join(name or "(no name)" for name in unused))
    counts = source | {"left_out": source["rows_read"] - source["totals"] - source["rows"]}
    phrases, rating = dict(_NO_CLICK), source["columns"].get("rating", "rating")
    if not (has_ratings([rating]) or rating.isdecimal()):
        phrases["rows_below_min_rating"] = f"filtered, as {rating} is below data.min_rating"
    reasons = [f"{counts[key]:,} {reason}" for key, reason in phrases.items() if counts[key]]
    fact("Rows", f"{source['rows_read']:,} read; {'; '.join(reasons) or 'none filtered'}")
    if reasons:
        overlap = sum(counts[key] for key in _NO_CLICK) + source["clicks"] > source["rows_read"]
        note = "; some of the others are counted more than once above" * overlap
        fact("", f"{source['clicks']:,} join a user to an item{note}")
    if words := [
        f"{word} in {source['columns'].get(role, role)}: {count:,}"
        for role, found in source["null_words"].items()
        for word, count in found.items()
    ]:
        fact("Empty", ", ".join(words))
    if source["kinds"]:
        events = source["options"].get("events")
        fact("Events", ", ".join(_kind(kind, n, events) for kind, n in source["kinds"].items()))


def _kind(kind: str, count: int, events: Collection[str] | None) -> str:
    if events is not None and not weight_of(kind, events):
        return f"{kind}: {count:,} (left out)"
    weight = f" (weight {weight_of(kind, events):g})" if isinstance(events, Mapping) else ""
    return f"{kind}: {count:,}{weight}"


def show_columns(log: pd.DataFrame, label: str) -> None:
    source = log.attrs["source"]
    used = source["columns"] | {k: v for k, v in source["options"].items() if k == "timestamp"}
    fact(label, ", ".join(f"{role}={name}" for role, name in used.items()))


def show_catalog(path: str, catalog: pd.DataFrame) -> None:
    items, used = catalog["item_id"].nunique(), catalog["attribute"].unique()
    shown = ", ".join(used[:12]) + (f" and {len(used) - 12:,} more" if len(used) > 12 else "")
    fact("Catalog", f"{path}: {counted(items, 'items')}, with {shown}")
    if unused := catalog.attrs["unused"]:
        fact("Unused", ", ".join(unused))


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


def show_recommender(recommender: Recommender, with_algorithm: bool = True) -> None:
    """The algorithm, the device really used, and what `auto` chose if it did."""
    if recommender.choice is not None:
        say(f"\n{recommender.choice}\n")
    if with_algorithm:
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
