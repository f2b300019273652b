"""A graph's edge sets as operators, which formulas are written over."""

from collections.abc import Collection
from typing import Any

from torch import Tensor

from graphrec_torch.data.graph import Graph
from graphrec_torch.engine import Settings
from graphrec_torch.errors import InputError
from graphrec_torch.operators import Operator, Sparse


class Hops:
    """Makes each hop once. Models that share one also share whatever they keep in `memo`.

    `settings` governs the work that some formulas need before they can be written down.
    """

    def __init__(
        self, graph: Graph, learnable: Collection[str] = (), settings: Settings | None = None
    ):
        self.graph, self.learnable, self.settings = graph, learnable, settings or Settings()
        self.made: dict[str, Sparse] = {}
        self.memo: dict[Any, Any] = {}

    @property
    def user_item(self) -> Sparse:
        return self._hop("user_item")

    @property
    def user_query(self) -> Sparse:
        return self._hop("user_query")

    @property
    def query_item(self) -> Sparse:
        return self._hop("query_item")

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

    def _hop(self, name: str) -> Sparse:
        if name not in self.made:
            if (edges := getattr(self.graph, name)) is None:
                raise InputError(
                    f"This algorithm walks through queries, and the graph has no {name} edges. "
                    "Give the log a query column, or use algo=diffusion."
                )
            self.made[name] = Sparse.of_graph(edges, learnable=name in self.learnable)
        return self.made[name]
