"""When a graph's edges were made, and in which order each user clicked.

Times are in microseconds. An event without one counts as being as old as the oldest.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from graphrec_torch.errors import InputError
from graphrec_torch.formula.strays import end_of_log
from graphrec_torch.graph.events import counted
from graphrec_torch.graph.graph import Graph
from graphrec_torch.kernels.cpu.sequences import Steps, count_later, last_times
from graphrec_torch.kernels.csr import Csr

MICROSECONDS = 1e6
SMALLEST_FACTOR = 1e-20  # leaves float32 room for the scores that it multiplies
NO_TIMES = (
    "This algorithm needs to know when things happened, and the log has no times that could be "
    "read. Name their column with data.timestamp, or use data.timestamp=row if the rows are in "
    "order. In Python, those are the timestamp= of read_log and as_log. A saved model that has no "
    "times must be fitted anew."
)


class Events(NamedTuple):
    """Those that give an edge to one layer. A guest's user is -1."""

    users: np.ndarray
    nodes: np.ndarray
    times: np.ndarray
    weights: np.ndarray | None


class Ages(NamedTuple):
    """Each user-item edge, and each click of a guest, who has no edge."""

    items: np.ndarray
    ages: np.ndarray  # from the pair's last event to the log's
    weights: np.ndarray | None


class Timeline:
    """Works each fact out once, on the host. `clicks` is the graph's user-item matrix."""

    def __init__(self, graph: Graph, clicks: Csr):
        if graph.last_time is None:
            raise InputError(NO_TIMES)
        self.graph, self.clicks = graph, clicks
        times = graph.events["time"].cast(pa.int64())
        self.first = pc.min(times).as_py()
        self.times = times.fill_null(self.first).to_numpy()
        self._later: dict[str, Csr] = {}

    @cached_property
    def last(self) -> int:
        """The time that ages run to."""
        return int(end_of_log(self.graph.events["time"]).as_unit("us").asm8.view(np.int64))

    def event_ages(self) -> np.ndarray:
        """In seconds."""
        return np.maximum(self.last - self.times, 0) / MICROSECONDS

    def later(self, layer: str, rows: Csr) -> Csr:
        """The users' "clicks", or edges to a layer, each with the number of their later ones."""
        if layer not in self._later:
            if layer == "clicks":
                times = self._in_order.times
            else:
                times = self._click_times if layer == "items" else self._last_times(layer, rows)
            self._later[layer] = rows.with_values(_counted_later(rows, times))
        return self._later[layer]

    @cached_property
    def sequences(self) -> Csr:
        """Each user's clicks in order, with an entry for every repeat."""
        users, items, _, weights = self._in_order
        values = None if weights is None else torch.from_numpy(weights).float()
        entries = torch.from_numpy(users), torch.from_numpy(items), values
        rows = Csr.from_sorted(*entries, len(self.clicks), self.clicks.width)
        return rows.to(self.graph.device)

    @cached_property
    def steps(self) -> Steps:
        users, items, times, _ = self._in_order
        starts = np.ones(len(users), bool)
        starts[1:] = (users[1:] != users[:-1]) | (times[1:] != times[:-1])
        indptr = np.append(np.flatnonzero(starts), len(users)).astype(np.int32)
        by_step = Csr(torch.from_numpy(indptr), torch.from_numpy(items), None, self.clicks.width)
        by_item, _ = by_step.transposed()
        return Steps(indptr, items, users[starts], by_item.indptr.numpy(), by_item.indices.numpy())

    def half_life(self, share: float) -> float:
        """In seconds, the age below which that share of the edges lie, or else a step of time."""
        ages = self._ages.ages
        age = _quantile(ages, share) if len(ages) else 0.0
        if not ((ages > 0) & (ages <= age)).any():  # otherwise it is a step or more already
            gaps = np.diff(np.unique(self.times))
            age = max(age, float(gaps.min()) if len(gaps) else MICROSECONDS)
        return age / MICROSECONDS

    def log_recent_degrees(self, half_life: float) -> Tensor:
        """ln Σ 0.5^(age / half_life) over each item's edges. As a logarithm, none underflows."""
        items, ages, weights = self._ages
        rate = -math.log(2) / (half_life * MICROSECONDS)
        decayed = ages - self._youngest.take(items)
        np.exp(np.multiply(decayed, rate, out=decayed), out=decayed)
        sums = np.bincount(
            items, decayed if weights is None else decayed * weights, self.clicks.width
        )
        return torch.from_numpy(sums).double().log() + torch.from_numpy(rate * self._youngest)

    @cached_property
    def log_degrees(self) -> Tensor:
        """The same without decay."""
        items, _, weights = self._ages
        return torch.from_numpy(np.bincount(items, weights, self.clicks.width)).double().log()

    @cached_property
    def _ages(self) -> Ages:
        _, items, weights = self.clicks.arrays()
        times, clicks = self._click_times, self._clicks
        weighted = self.clicks.values is not None or clicks.weights is not None
        weights = weights if len(weights) or not weighted else np.ones(len(items))
        if len(guests := np.flatnonzero(clicks.users < 0)):
            theirs = np.ones(len(guests)) if clicks.weights is None else clicks.weights[guests]
            order = np.lexsort((theirs, clicks.times[guests]))  # so that sums repeat exactly
            items = np.concatenate([items, clicks.nodes[guests[order]]])
            times = np.concatenate([times, clicks.times[guests[order]]])
            weights = np.concatenate([weights, theirs[order]])
        ages = np.subtract(self.last, times, out=np.empty(len(times)), casting="unsafe")
        return Ages(
            items.astype(np.intp), np.maximum(ages, 0, out=ages), weights if weighted else None
        )

    @cached_property
    def _youngest(self) -> np.ndarray:
        youngest = np.full(self.clicks.width, float(self.last - self.first))
        np.minimum.at(youngest, self._ages.items, self._ages.ages)
        return youngest

    @cached_property
    def _clicks(self) -> Events:
        return self._events("items")

    @cached_property
    def _click_times(self) -> np.ndarray:
        return self._last_times("items", self.clicks)

    @cached_property
    def _in_order(self) -> Events:
        """The users' clicks by user, time and item, whatever the order of the log's rows was."""
        users, items, times, weights = self._clicks
        keys = {"user": users, "time": times, "item": items}
        table = pa.table(keys if weights is None else keys | {"weight": weights}).filter(users >= 0)
        table = table.sort_by([(name, "ascending") for name in table.column_names])
        users, times, items, *rest = (column.to_numpy().copy() for column in table.columns)
        return Events(users, items, times, rest[0] if rest else None)

    def _events(self, layer: str) -> Events:
        table = self.graph.events
        users, nodes = table["users"].to_numpy(), table[layer].to_numpy()
        counts, weights = counted(table, clicks=layer == "items")
        counts &= nodes >= 0
        kept = slice(None) if counts.all() else counts
        return Events(
            users[kept], nodes[kept], self.times[kept], None if weights is None else weights[kept]
        )

    def _last_times(self, layer: str, rows: Csr) -> np.ndarray:
        users, nodes, times, _ = self._clicks if layer == "items" else self._events(layer)
        last = np.full(len(rows.indices), self.first, np.int64)
        last_times(*rows.arrays()[:2], *map(_read_only, (users, nodes, times)), last)
        return last


def from_logarithms(logarithms: Tensor) -> Tensor:
    """`exp`, but what would fall below SMALLEST_FACTOR stays close to it, and keeps its order."""
    floor = math.log(SMALLEST_FACTOR)
    return logarithms.clamp(min=floor).exp() / (1 + (floor - logarithms).clamp(min=0))


def _quantile(values: np.ndarray, share: float) -> float:
    """`np.quantile` selects several ranks at once, which takes ten times as long as one."""
    below, fraction = divmod(share * (len(values) - 1), 1)
    values = np.partition(values, rank := int(below))
    low = values[rank]
    return float(low + fraction * (values[rank + 1 :].min() - low) if fraction else low)


def _counted_later(rows: Csr, times: np.ndarray) -> Tensor:
    indptr, later = rows.arrays()[0], np.empty(len(times), np.float32)
    count_later(indptr, times, np.empty(np.diff(indptr).max(initial=0), np.int64), later)
    return torch.from_numpy(later).to(rows.indptr.device)


def _read_only(array: np.ndarray) -> np.ndarray:
    """Arrow's arrays are, and Numba would compile once for each mix."""
    view = array.view()
    view.flags.writeable = False
    return view
