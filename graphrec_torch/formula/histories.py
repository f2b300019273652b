"""What some users have done, as sparse rows over the graph's layers.

A `Layer` is one that users have edges to, or else one of these:

    "clicks"     the items again, in order and with an entry for every click
    "users"      who the user is
    "constant"   a single 1 for everybody
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.errors import InputError
from graphrec_torch.formula.hops import Hops
from graphrec_torch.kernels.csr import Csr

Layer = str
TIMED = ("items", "queries", "clicks")  # the layers that a log gives, and so has times for


class Histories(Protocol):
    def rows(self, layer: Layer) -> Csr:
        """A row for each user."""

    def later(self, layer: Layer) -> Tensor:
        """For each entry of `rows`, how many of its row came later."""

    def seen(self) -> Csr:
        """The items that each has clicked, or rated too low."""


@dataclass(frozen=True, eq=False)
class InGraph:
    """Users by their positions in a graph, or all of them. Position -1 has no history."""

    hops: Hops
    users: Tensor | None

    def rows(self, layer: Layer) -> Csr:
        if layer not in ("users", "constant"):
            return self._own(self._everyones(layer))
        count = self.hops.user_item.shape[0]
        users = (
            torch.arange(count, device=self.hops.like.device) if self.users is None else self.users
        )
        columns, width = (users.clamp(min=0), count) if layer == "users" else (users * 0, 1)
        known = torch.arange(len(users), device=users.device).masked_fill(users < 0, -1)
        return Csr.one_hot(columns, width).take(known)

    def later(self, layer: Layer) -> Tensor:
        return self._own(self.hops.timeline.later(layer, self._everyones(layer))).weights()

    def seen(self) -> Csr:
        if InGraph not in (memo := self.hops.memo):
            clicked, rejected = self._everyones("items").with_values(None), self.hops.graph.rejected
            memo[InGraph] = clicked if rejected is None else clicked | Csr.from_coo(rejected)
        return self._own(memo[InGraph])

    def _everyones(self, layer: Layer) -> Csr:
        if layer == "clicks":
            return self.hops.timeline.sequences
        return self.hops.from_users(layer).rows()

    def _own(self, rows: Csr) -> Csr:
        return rows if self.users is None else rows.take(self.users)


@dataclass(frozen=True, eq=False)
class InOtherLog:
    """Users of a log beside the graph, whose `logged` graph has the same items and queries.

    What no log gives, such as their friends, comes from the same users as `known` to the graph.
    """

    logged: InGraph
    known: InGraph

    @classmethod
    def of(cls, logged: Hops, users: Tensor | None, hops: Hops) -> "InOtherLog":
        ids = logged.graph.ids("users")
        found = hops.graph.find(
            "users", ids if users is None else ids.take(users.clamp(min=0).cpu().numpy())
        )
        known = torch.from_numpy(found).to(hops.like.device)
        known = known if users is None else known.masked_fill(users < 0, -1)
        return cls(InGraph(logged, users), InGraph(hops, known))

    def rows(self, layer: Layer) -> Csr:
        if layer == "clicks" and not self._has_order():
            return self.logged.rows("items")
        return (self.logged if layer in (*TIMED, "constant") else self.known).rows(layer)

    def later(self, layer: Layer) -> Tensor:
        return self.logged.later(layer) if self._has_order() else self.rows(layer).weights()

    def seen(self) -> Csr:
        return self.logged.seen()

    def _has_order(self) -> bool:
        """Only a log without rows can do without."""
        graph = self.logged.hops.graph
        if graph.last_time is None and len(graph.events):
            raise InputError(
                "This algorithm needs the order of each history, and the history has no times. "
                "Give it a column of times, named as in the model's log."
            )
        return graph.last_time is not None


class Visits(NamedTuple):
    """A visitor's nodes in one layer, the earliest first. Those of one of `steps` have no order."""

    nodes: np.ndarray
    weights: np.ndarray | None
    steps: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Visitor:
    """One user who is in no log."""

    hops: Hops
    items: Visits
    queries: Visits

    def rows(self, layer: Layer) -> Csr:
        nodes, weights, _ = self._visits(layer)
        if layer != "clicks":
            nodes, repeats = np.unique(nodes, return_inverse=True)
            weights = None if weights is None else np.bincount(repeats, weights, len(nodes))
        indptr = torch.from_numpy(np.array([0, len(nodes)], np.int32))
        values = None if weights is None else torch.from_numpy(weights).float()
        row = Csr(indptr, torch.from_numpy(nodes).int(), values, width_of(self.hops, layer))
        return row.to(self.hops.like.device)

    def later(self, layer: Layer) -> Tensor:
        nodes, _, steps = self._visits(layer)
        steps = np.arange(len(nodes)) if steps is None else steps
        if layer != "clicks":
            steps = steps[::-1][np.unique(nodes[::-1], return_index=True)[1]]  # each node's last
        later = np.unique(-steps, return_inverse=True)[1]
        return torch.from_numpy(later).to(self.hops.like.device)

    def seen(self) -> Csr:
        return self.rows("items")

    def _visits(self, layer: Layer) -> Visits:
        if layer in TIMED:
            return self.queries if layer == "queries" else self.items
        return Visits(np.zeros(int(layer == "constant"), np.int64), None)


def graph_layer(layer: Layer) -> Layer:
    return "items" if layer == "clicks" else layer


def width_of(hops: Hops, layer: Layer) -> int:
    return 1 if layer == "constant" else len(hops.graph.ids(graph_layer(layer)))
