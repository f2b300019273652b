"""An algorithm bound to a graph. Everything here speaks in positions, never in ids."""

from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.algorithms import Algorithm, Popular, Trending
from graphrec_torch.engine import Engine
from graphrec_torch.formula.histories import Histories, InGraph, Layer, graph_layer
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import profiles
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Operator

FALLBACKS: dict[str, Algorithm] = {"popular": Popular(), "trending": Trending()}


class SearchResult(Protocol):
    """What a search found, such as the `Choice` of `Auto`."""

    @property
    def algorithm(self) -> Algorithm: ...


class Model:
    """Cheap to make: models of one graph share their `Hops`, and all else waits for first use.

    A model never changes. `choice` is what a search found, if one chose the algorithm.
    `users` is always a tensor of positions on the graph's device, or None for everybody.
    Position -1 is somebody with no history.
    """

    def __init__(self, algorithm: Algorithm, hops: Hops, choice: SearchResult | None = None):
        self.algorithm, self.hops, self.graph, self.choice = algorithm, hops, hops.graph, choice
        with torch.no_grad():
            self.operator = algorithm.formula(hops)
            self.parts = algorithm.profile(hops)
        self.engine = self._engine(self.operator)
        self._fallbacks: dict[str, Engine] = {}
        self.layers = {part.layer for part in self.parts}
        self.uses_queries = algorithm.needs_queries or "queries" in self.layers

    def history(self, layer: Layer, users: Tensor | None) -> Csr:
        return InGraph(self.hops, users).rows(layer)

    def profiles(self, users: Tensor | Histories | None) -> Csr:
        if users is None or isinstance(users, Tensor):
            users = InGraph(self.hops, users)
        return profiles(self.parts, users)

    def seen(self, users: Tensor | None) -> Csr:
        return InGraph(self.hops, users).seen()

    def fallback(self, name: str) -> Engine:
        """The engine of the list that is the same for everybody."""
        if name not in self._fallbacks:
            self._fallbacks[name] = self._engine(FALLBACKS[name].formula(self.hops))
        return self._fallbacks[name]

    def pair_scores(self, users: Tensor, items: Tensor) -> Tensor:
        distinct, rows = users.unique(return_inverse=True)
        rows, order = rows.sort()
        found = torch.empty(len(users), dtype=torch.float32, device=users.device)
        for first, scores in self.engine.scores(self.profiles(distinct)):
            low, high = torch.searchsorted(rows, rows.new_tensor([first, first + len(scores)]))
            found[order[low:high]] = scores[rows[low:high] - first, items[order[low:high]]]
        return found

    def contributions(self, user: Tensor, item: int) -> dict[Layer, tuple[np.ndarray, np.ndarray]]:
        """By layer, the nodes of one user's profile that add to an item's score, and how much."""
        target = Csr.one_hot(user.new_tensor([item]), self.operator.shape[1])
        ((_, column),) = self._reverse.scores(target)
        found: dict[Layer, tuple[Tensor, Tensor]] = {}
        first = 0
        for part in self.parts:
            row = part.of(InGraph(self.hops, user))
            amounts = column[0, first + row.indices.long()] * row.weights().detach()
            earlier = found[layer][1] if (layer := graph_layer(part.layer)) in found else 0
            found[layer], first = (row.indices, earlier + amounts), first + row.width
        return {
            layer: (nodes[amounts != 0].cpu().numpy(), amounts[amounts != 0].cpu().numpy())
            for layer, (nodes, amounts) in found.items()
        }

    @cached_property
    def similar(self) -> Engine:
        """From items to the items like them."""
        with torch.no_grad():
            return self._engine(self.algorithm.similarity(self.hops))

    @cached_property
    def suggesting(self) -> Engine:
        """From profiles to items, on to those items' users, and on to their queries."""
        if not self.uses_queries:
            raise self.algorithm.meaningless("suggest_queries", "does not use queries")
        clicks, searches = self.hops.user_item, self.hops.user_query
        onward = self.operator @ clicks.T.normalized() @ searches.normalized()
        return Engine(onward, searches.counts(incoming=True), self.hops.settings)

    @cached_property
    def _reverse(self) -> Engine:
        if self.layers == {"constant"}:
            raise self.algorithm.meaningless("explain", "ignores the history")
        if not self.operator.is_linear():
            raise self.algorithm.meaningless("explain", "is not a sum over the history")
        no_ties = torch.zeros(self.operator.shape[0], device=self.graph.device)
        return Engine(self.operator.T, no_ties, self.hops.settings)

    def _engine(self, operator: Operator) -> Engine:
        return Engine(operator, self.hops.user_item.counts(incoming=True), self.hops.settings)
