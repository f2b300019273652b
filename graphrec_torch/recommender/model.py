"""An algorithm bound to a graph. Everything here speaks in positions, never in ids."""

from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.algorithms import Algorithm, Popular
from graphrec_torch.engine import Engine
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import Layer, profiles
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Operator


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
        self.layers = {part.layer for part in self.parts}
        self.uses_queries = algorithm.needs_queries or "queries" in self.layers

    def history(self, layer: Layer, users: Tensor | None) -> Csr:
        """The users' nodes in a layer, who they are, or the constant 1."""
        if layer not in ("users", "constant"):
            rows = self.hops.from_users(layer).rows()
            return rows if users is None else rows.take(users)
        count = self.hops.user_item.shape[0]
        users = torch.arange(count, device=self.graph.device) if users is None else users
        columns, width = (users.clamp(min=0), count) if layer == "users" else (users * 0, 1)
        return Csr.one_hot(columns, width).take(_rows_of_known(users))

    def profiles(self, users: Tensor | None) -> Csr:
        return profiles(self.parts, lambda layer: self.history(layer, users))

    def visitor(self, items: Csr, queries: Csr) -> Csr:
        """The profile of somebody who is not in the graph."""
        if self.layers == {"users"}:
            raise self.algorithm.meaningless("recommend_for", "knows only the users of its graph")
        device = self.graph.device
        constant = Csr.one_hot(torch.zeros(1, device=device), 1)
        known = {"items": items, "queries": queries, "constant": constant}

        def history(layer: Layer) -> Csr:
            return (
                known[layer] if layer in known else Csr.empty(1, len(self.graph.ids(layer)), device)
            )

        return profiles(self.parts, history)

    def seen(self, users: Tensor | None) -> Csr:
        """The items that the users clicked, or rated too low."""
        return self._seen if users is None else self._seen.take(users)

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
            row = part.of(self.history(part.layer, user))
            amounts = column[0, first + row.indices.long()] * row.weights().detach()
            earlier = found[part.layer][1] if part.layer in found else 0
            found[part.layer], first = (row.indices, earlier + amounts), first + row.width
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
    def popular(self) -> Engine:
        return self._engine(Popular().formula(self.hops))

    @cached_property
    def _reverse(self) -> Engine:
        if self.layers == {"constant"}:
            raise self.algorithm.meaningless("explain", "ignores the history")
        if not self.operator.is_linear():
            raise self.algorithm.meaningless("explain", "is not a sum over the history")
        no_ties = torch.zeros(self.operator.shape[0], device=self.graph.device)
        return Engine(self.operator.T, no_ties, self.hops.settings)

    @cached_property
    def _seen(self) -> Csr:
        clicked, rejected = self.history("items", None).with_values(None), self.graph.rejected
        return clicked if rejected is None else clicked | Csr.from_coo(rejected)

    def _engine(self, operator: Operator) -> Engine:
        return Engine(operator, self.hops.user_item.counts(incoming=True), self.hops.settings)


def _rows_of_known(users: Tensor) -> Tensor:
    """0, 1, 2 and so on, but -1 for an unknown user."""
    return torch.arange(len(users), device=users.device).masked_fill(users < 0, -1)
