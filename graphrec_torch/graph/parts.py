"""All that a graph is, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from graphrec_torch.data.origin import Origin
from graphrec_torch.graph import events as event_table
from graphrec_torch.graph.edges import from_pairs
from graphrec_torch.graph.events import EDGE_SETS, shape_of
from graphrec_torch.graph.vocabulary import Vocabulary
from graphrec_torch.threads import in_threads


@dataclass(frozen=True)
class GraphParts:
    """`ends` names the layers of each edge set's rows and columns.

    Where there are `events`, the edge sets of `EDGE_SETS` follow from them. A change is made to
    the events and the layers, and `linked` then makes those edge sets anew.
    """

    layers: Mapping[str, Vocabulary]
    edge_sets: Mapping[str, Tensor]
    ends: Mapping[str, tuple[str, str]]
    weights: str | None
    events: pa.Table | None = None
    origin: Origin = field(default_factory=Origin)
    clicks: int | None = None  # the events that are clicks
    merged: Mapping[str, int] = field(default_factory=dict)

    def all_events(self) -> pa.Table:
        return event_table.of_edges(self.edge_sets) if self.events is None else self.events

    def linked(self, dtype: torch.dtype) -> Self:
        """These parts with the edge sets that their events give."""
        found, clicks = event_table.linked(self.all_events(), self.layers, self.weights, dtype)
        others = {name: e for name, e in self.edge_sets.items() if name not in EDGE_SETS}
        return replace(self, edge_sets=found | others, clicks=clicks)

    def repeats(self) -> int:
        """The clicks that add no edge."""
        return 0 if self.clicks is None else self.clicks - self.edge_sets["user_item"]._nnz()

    def grown(self, others: Mapping[str, Vocabulary]) -> tuple[Self, dict[str, np.ndarray]]:
        """These parts with further ids, yet to be linked, and the positions of those ids."""
        absent = {layer: Vocabulary(range(0)) for layer in others if layer not in self.layers}
        layers, moves, positions = {**self.layers, **absent}, {}, {}
        unions = in_threads(lambda layer: layers[layer].union(others[layer]), list(others))
        for layer, union in zip(others, unions, strict=True):
            layers[layer], moves[layer], positions[layer] = union
        return self.renumbered(layers, moves), positions

    def renumbered(self, layers: Mapping[str, Vocabulary], moves: Mapping[str, np.ndarray]) -> Self:
        """The parts, yet to be linked, with node n at `moves[layer][n]`, or gone if that is -1."""
        others = {}
        for name in (name for name in self.edge_sets if name not in EDGE_SETS):
            edges, ends = self.edge_sets[name].detach().cpu(), self.ends[name]
            pairs = zip(ends, edges.indices().numpy(), strict=True)
            rows, columns = (moves[end][nodes] if end in moves else nodes for end, nodes in pairs)
            weights, shape = edges.values().double().numpy(), shape_of(ends, layers)
            others[name], _ = from_pairs(rows, columns, weights, shape, edges.dtype)
        events = event_table.renumbered(self.all_events(), moves)
        return replace(self, layers=layers, edge_sets=others, events=events)
