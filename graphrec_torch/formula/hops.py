"""A graph's edge sets as operators, which formulas are written over."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from torch import Tensor

from graphrec_torch.engine import Settings
from graphrec_torch.engine.runners.panels import LastLayout
from graphrec_torch.errors import InputError
from graphrec_torch.formula.timeline import Timeline
from graphrec_torch.graph.further_edges import column_of
from graphrec_torch.graph.graph import Graph
from graphrec_torch.operators import Operator, Sparse


class Hops:
    """Makes each hop once. Models that share one also share whatever they keep in `memo`.

    `settings` governs the work that some formulas need before they can be written down. `stored`
    has such work's results from a saved model, and `start` the eigenvectors from before an update.
    A search sets `last_layout`, which its trials then share.
    """

    def __init__(
        self, graph: Graph, learnable: Collection[str] = (), settings: Settings | None = None
    ):
        self.graph, self.learnable, self.settings = graph, learnable, settings or Settings()
        self.made: dict[str, Sparse] = {}
        self.memo: dict[Any, Any] = {}
        self.stored: Mapping[str, Tensor] = {}
        self.start: Tensor | None = None
        self.last_layout: LastLayout | None = None

    def __getattr__(self, name: str) -> Sparse:
        """`hops.user_item`, `hops.user_user` and so on: each edge set, by its name."""
        if name.startswith("_") or "made" not in vars(self):
            raise AttributeError(name)
        return self[name]

    def __getitem__(self, name: str) -> Sparse:
        if name not in self.made:
            if (edges := self.graph.edge_sets.get(name)) is None:
                raise InputError(_lacking(name))
            self.made[name] = Sparse.of_graph(edges, learnable=name in self.learnable)
        return self.made[name]

    def from_users(self, layer: str) -> Sparse:
        """The edge set that holds the users' histories in a layer."""
        name = {"items": "user_item", "queries": "user_query"}.get(layer)
        ends = self.graph.parts.ends
        own = (name for name in self.graph.edge_sets if ends[name] == ("users", layer))
        return self[name or next(own, f"user_{column_of(layer)}")]

    @cached_property
    def timeline(self) -> Timeline:
        """The times and the order of the graph's events."""
        return Timeline(self.graph, self.user_item.rows())

    @property
    def like(self) -> Tensor:
        """A tensor with the graph's device and dtype."""
        return self.user_item.anchor

    def round_trip(self, source: float, user: float, target: float) -> Operator:
        """Items to users to items, each step divided by a power of the degree:

        Di^-source Rᵀ Du^-user R Di^-target
        """
        clicks = self.user_item
        there = clicks.T.degree(-source) @ clicks.T
        return there @ clicks.degree(-user) @ clicks @ clicks.T.degree(-target)

    def round_trip_cost(self) -> int:
        """The most multiply-adds that `round_trip` takes for one user: one a hop for each edge."""
        return 2 * self.graph.user_item._nnz()


def _lacking(name: str) -> str:
    if name in ("user_query", "query_item"):
        return (
            f"This algorithm walks through queries, and the graph has no {name} edges. "
            "Give the log a query column, or use algo=diffusion."
        )
    return (
        f"This algorithm walks {name} edges, and the graph has none. Give them as "
        f"Recommender(edges={{{name!r}: table}}), or as data.edges.{name}=FILE."
    )
