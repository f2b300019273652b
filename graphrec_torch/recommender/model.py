"""An algorithm bound to a graph. Everything here speaks in positions, never in ids."""

from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.algorithms import Algorithm, Attributes, Popular, Trending
from graphrec_torch.algorithms.attributes import attributes_of
from graphrec_torch.engine import Engine
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.formula.histories import Histories, InGraph, Layer, graph_layer
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import profiles
from graphrec_torch.formula.search import Search
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Operator
from graphrec_torch.recommender.by_attribute import column_by_attribute
from graphrec_torch.recommender.searching import Searcher

FALLBACKS: dict[str, Algorithm] = {"popular": Popular(), "trending": Trending()}
SEARCHERS = 4


class Contributions(NamedTuple):
    nodes: np.ndarray
    attributes: np.ndarray  # that each has passed through, or -1
    amounts: np.ndarray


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
        self._searchers: dict[Search, Searcher] = {}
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

    def contributions(self, user: Tensor, item: int) -> dict[Layer, Contributions]:
        """By layer, the nodes of one user's profile that add to an item's score, and how much."""
        reverse, attributes = self._reverse, user[:0]
        if any(isinstance(part, Attributes) for part in self.algorithm.parts()):
            has = attributes_of(self.hops).hop
            attributes, column = column_by_attribute(self.operator, has, item)
        else:
            ((_, row),) = reverse.scores(
                Csr.one_hot(user.new_tensor([item]), self.operator.shape[1])
            )
            column = row.T.to(user.device)
        sums: dict[Layer, tuple[Tensor, Tensor]] = {}
        first = 0
        for part in self.parts:
            own = part.of(InGraph(self.hops, user))
            amounts = column[first + own.indices.long()] * own.weights().detach()[:, None]
            earlier = sums[layer][1] if (layer := graph_layer(part.layer)) in sums else 0
            sums[layer], first = (own.indices, earlier + amounts), first + own.width
        through, found = np.append(-1, attributes.cpu().numpy()), {}
        for layer, (nodes, amounts) in sums.items():
            rows, parts = (values := amounts.cpu().numpy()).nonzero()
            found[layer] = Contributions(
                nodes.cpu().numpy()[rows], through[parts], values[rows, parts]
            )
        return found

    def common_queries(self, min_users: int) -> Tensor:
        check_whole("min_users", min_users, 1, 2**31 - 1)
        if self.graph.user_query is None:
            raise InputError("The log has no queries to list. Name their column with data.query.")
        return self.hops.user_query.counts(incoming=True) >= min_users

    def searcher(self, search: Search) -> Searcher:
        """The last few are kept."""
        if not isinstance(search, Search):
            raise InputError(
                f"settings must be a Search, such as Search(backoff=0); not {search!r}."
            )
        if (found := self._searchers.get(search)) is None:
            found = Searcher(search, self.hops)
            self._searchers = dict([*self._searchers.items(), (search, found)][-SEARCHERS:])
        return found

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
        popularity = self.hops.user_item.counts(incoming=True)
        return Engine(operator, popularity, self.hops.settings, self.hops.last_layout)
