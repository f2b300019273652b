"""The graph: named edge sets between named layers of nodes."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from graphrec_torch.data.durations import Moment, parse_moment
from graphrec_torch.data.foreign import TableLike, as_frame, refuse_rows
from graphrec_torch.data.origin import Origin
from graphrec_torch.data.reading.kinds import EVENT_WEIGHT
from graphrec_torch.data.reading.rows import require_clicks
from graphrec_torch.errors import InputError, check_choice
from graphrec_torch.graph import events as event_table
from graphrec_torch.graph.edges import as_edges, edge_set, entries, from_pairs
from graphrec_torch.graph.events import EDGE_SETS, LAYERS, shape_of
from graphrec_torch.graph.forgetting import without
from graphrec_torch.graph.further_edges import FurtherEdges, name_and_ends, pairs_of
from graphrec_torch.graph.parts import GraphParts
from graphrec_torch.graph.vocabulary import TEXT, Vocabulary


class Graph:
    """Who clicked what, who searched for what, and which search led to which click.

    Each edge set is a coalesced `torch.sparse_coo_tensor` of positive weights, or None where it is
    absent. `rejected` holds the pairs rated too low: no edges, but never to be recommended.

    An edge set may be given as a SciPy matrix, a torch tensor of any layout, an `edge_index`, a
    pair `(edge_index, weights)` or a `torch_sparse.SparseTensor`, and keeps its indices and shape.
    `users`, `items` and `queries` name the nodes, which are otherwise numbered from 0.
    `weights` and `fold_queries` say how `extended` reads a log; see `from_log`. Other keywords,
    such as `user_user`, are further edge sets; see `with_edges`.

    A graph does not change: `to` and `extended` return another. Gradients reach the weights that
    it was made from; like any computed tensor, it serves one backward pass.

    >>> Graph(torch.tensor([[0, 0, 1], [0, 2, 2]]), users=["ann", "bob"])
    Graph(2 users, 3 items; edges: 3 user_item; float32 on cpu)
    """

    def __init__(
        self,
        user_item: Any,
        user_query: Any = None,
        query_item: Any = None,
        *,
        rejected: Any = None,
        users: Any = None,
        items: Any = None,
        queries: Any = None,
        weights: str | None = None,
        fold_queries: bool = True,
        **further: Any,
    ) -> None:
        if not isinstance(weights, str | None):
            raise InputError(
                "weights names a log's column. Give an edge set's own weights with it, "
                "as (edge_index, weights)."
            )
        matrices = list(zip(EDGE_SETS, (user_item, user_query, query_item, rejected), strict=True))
        for name, matrix in matrices:
            refuse_rows(matrix, name)
        given = {
            name: entries(matrix, name)
            for name, matrix in matrices
            if matrix is not None or name == "user_item"
        }
        layers = _given_layers((users, items, queries), fold_queries)
        for layer in LAYERS:
            if layer not in layers:
                axes = [
                    (e, EDGE_SETS[n].index(layer))
                    for n, e in given.items()
                    if layer in EDGE_SETS[n]
                ]
                stated = [e.shape[axis] for e, axis in axes if e.shape]
                size = stated[0] if stated else max((e.extent(axis) for e, axis in axes), default=0)
                layers[layer] = Vocabulary(range(size), fold_queries and layer == "queries")
        edges = {
            name: as_edges(e, shape_of(EDGE_SETS[name], layers), name) for name, e in given.items()
        }
        precise = any(e.dtype == torch.float64 for e in edges.values())
        like = edges["user_item"].device, torch.float64 if precise else torch.float32
        moved = {name: _moved(e, *like) for name, e in edges.items()}
        parts = GraphParts({layer: layers[layer] for layer in LAYERS}, moved, EDGE_SETS, weights)
        self.parts: GraphParts = self.of_parts(parts).with_edges(dict(further.items())).parts

    @classmethod
    def of_parts(cls, parts: GraphParts) -> Graph:
        """Take parts that are known to be valid, on one device and of one dtype."""
        graph = cls.__new__(cls)
        graph.parts = parts
        return graph

    @classmethod
    def from_log(
        cls,
        log: TableLike,
        *,
        users: Any = None,
        items: Any = None,
        queries: Any = None,
        weights: str | None = None,
        fold_queries: bool = True,
    ) -> Graph:
        """The graph of a log: `user_id`, `item_id` and perhaps `query`, `timestamp` and `liked`.

        Ids are numbered in the order of `users`, `items` and `queries`, or else sorted: numbers by
        value, text by length and then alphabetically. A row without a user, an item or a query
        gives just the edges that it has. One whose `liked` is False goes to `rejected` instead.

        Every edge weighs 1, unless `weights` is "count" (its number of rows) or the name of a
        column (its sum over those rows). With `fold_queries`, case and spacing do not tell queries
        apart.

        A column `event_weight`, as `read_log(events={...})` gives, multiplies each row's weight,
        and makes "count" the default.

        `merged` counts what was merged on the way: the rows that repeat a user-item pair
        ("pairs"), and the further spellings of queries ("spellings").
        """
        log = as_frame(log)
        if weights is None and EVENT_WEIGHT in getattr(log, "columns", ()):
            weights = "count"
        events, layers, spellings = event_table.of_log(log, weights, fold_queries)
        require_clicks(log)
        if log.empty and users is None:
            raise InputError("The log has no rows. Check the filters that made it.")
        for layer, given in _given_layers((users, items, queries), fold_queries).items():
            if layer in events.column_names:
                positions = given.find(layers[layer].array)
                if (positions < 0).any():
                    absent = layers[layer].array[int(positions.argmin())].as_py()
                    raise InputError(
                        f"The log has the {LAYERS[layer]} {absent!r}, which is not in {layer}=. "
                        "Add it there, or remove its rows."
                    )
                events = event_table.renumbered(events, {layer: positions})
            layers[layer] = given
        layers = {layer: layers[layer] for layer in LAYERS}
        origin = Origin().adding(log, summed=weights is not None, first=True)
        parts = GraphParts(layers, {}, EDGE_SETS, weights, events, origin)
        parts = parts.linked(torch.float32)
        return cls.of_parts(
            replace(parts, merged={"pairs": parts.repeats(), "spellings": spellings})
        )

    def extended(self, log: TableLike) -> Graph:
        """The graph that `from_log` would make of this one's rows and those of `log` together.

        Sorted ids are sorted anew, so positions may move; in any other order, new ids come last.
        `merged` counts the new rows only.
        """
        log = as_frame(log)
        events, layers, spellings = event_table.of_log(log, self.weights, self.fold_queries)
        event_table.check_further(self.parts.events, events, log, self.weights)
        if log.attrs.get("source", {}).get("options", {}).get("timestamp") == "row":
            events = event_table.continuing(events, self.last_time)
        grown, positions = self.parts.grown(layers)
        events = event_table.joined(grown.all_events(), event_table.renumbered(events, positions))
        origin = self.origin.adding(log, summed=self.weights is not None)
        parts = replace(grown, events=events, origin=origin).linked(self.dtype)
        counts = {"pairs": parts.repeats() - self.parts.repeats(), "spellings": spellings}
        return self._like(replace(parts, merged=counts))

    def of_other_users(self, log: pd.DataFrame) -> tuple[Graph, int]:
        """The graph of another log's users over this graph's items and queries.

        The rows of items that this graph lacks give no click, and their number is returned too.
        """
        weights = self.weights if self.weights == "count" or self.weights in log else None
        events, own, _ = event_table.of_log(log, weights, self.fold_queries)
        clicks = int((events["items"].to_numpy() >= 0).sum())
        moves = {layer: self.find(layer, own[layer].array) for layer in ("items", "queries")}
        events = event_table.renumbered(events, moves)
        if self.user_query is not None and "queries" not in events.column_names:
            events = events.append_column("queries", [np.full(len(events), -1, np.int32)])
        layers = {layer: self.parts.layers[layer] for layer in LAYERS} | {"users": own["users"]}
        parts = GraphParts(layers, {}, EDGE_SETS, weights, events).linked(self.dtype)
        return self._like(parts), clicks - int((events["items"].to_numpy() >= 0).sum())

    def without(self, users: Any = None, items: Any = None, before: Moment | None = None) -> Graph:
        """The graph that `from_log` would make without these users' rows, or any `before` a time.

        The items' clicks go too, but not the searches that led to them. Unknown ids are ignored.
        """
        given = {"users": users, "items": items}
        found = {layer: self.find(layer, ids) for layer, ids in given.items() if ids is not None}
        named = {layer: positions[positions >= 0] for layer, positions in found.items()}
        moment = None if before is None else parse_moment("before", before)
        return self._like(without(self.parts, named, moment).linked(self.dtype))

    @property
    def last_time(self) -> pd.Timestamp | None:
        """When the latest event happened, if any has a time."""
        events = self.parts.events
        if events is None or "time" not in events.column_names:
            return None
        latest = pc.max(events["time"]).as_py()
        return latest and pd.Timestamp(latest)

    def with_edges(self, edges: FurtherEdges) -> Graph:
        """This graph with further edge sets, each of which replaces any of its name.

        A key is a name such as "user_user" or "item_tag", or a triple such as
        `("users", "follows", "users")`. A table has two columns of ids and perhaps a `weight`, and
        adds the nodes and layers that are new. A matrix is in the graph's positions.

        >>> tags = pd.DataFrame({"item": [0, 1], "tag": ["red", "red"]})
        >>> Graph(torch.eye(2)).with_edges({"item_tag": tags}).item_tag.shape
        torch.Size([2, 1])
        """
        graph, edges = self, {key: as_frame(given) for key, given in edges.items()}
        # Matrices come first, since a table's new ids move the positions.
        for key in sorted(edges, key=lambda key: isinstance(edges[key], pd.DataFrame)):
            name, ends = name_and_ends(key)
            if taken := [
                word for word in (name, *ends) if word not in LAYERS and word in dir(self)
            ]:
                raise InputError(f"A Graph has its own {taken[0]}. Use another name.")
            add = graph._with_table if isinstance(edges[key], pd.DataFrame) else graph._with_matrix
            parts, made = add(edges[key], name, ends)
            all_ends, edge_sets = {**parts.ends, name: ends}, {**parts.edge_sets, name: made}
            graph = self._like(replace(parts, ends=all_ends, edge_sets=edge_sets))
        return graph

    def further_edges(self) -> dict[tuple[str, str, str], pd.DataFrame]:
        """The edge sets that no log gives, by id, as `with_edges` takes them."""
        tables = {}
        for name in (name for name in self.edge_sets if name not in EDGE_SETS):
            edges, (first, second) = self.edge_sets[name].detach().cpu(), self.parts.ends[name]
            rows, columns = edges.indices().numpy()
            ids = {"from": self.ids(first).take(rows), "to": self.ids(second).take(columns)}
            table = pa.table(ids | {"weight": edges.values().numpy()})
            tables[first, name, second] = table.to_pandas()
        return tables

    def with_items(self, items: pa.Array) -> Graph:
        """This graph with the items that it lacks as its last, without edges."""
        known, new = self.ids("items"), items.filter(self.find("items", items) < 0)
        if not len(new):
            return self
        both = [known, new] if known.type == new.type else [known.cast(TEXT), new.cast(TEXT)]
        layers = {**self.parts.layers, "items": Vocabulary(pa.concat_arrays(both))}
        wider = {
            name: edge_set(e.indices(), e.values(), shape_of(self.parts.ends[name], layers))
            for name, e in self.edge_sets.items()
        }
        return self.of_parts(replace(self.parts, layers=layers, edge_sets=wider))

    @property
    def events(self) -> pa.Table:
        """What happened, as positions. The edges of a matrix are events without a time."""
        return self.parts.all_events()

    @property
    def origin(self) -> Origin:
        return self.parts.origin

    @property
    def weights(self) -> str | None:
        return self.parts.weights

    @property
    def fold_queries(self) -> bool:
        return self.parts.layers["queries"].fold

    @property
    def merged(self) -> dict[str, int]:
        return {"pairs": 0, "spellings": 0, **self.parts.merged}

    @property
    def user_item(self) -> Tensor:
        return self.parts.edge_sets["user_item"]

    @property
    def user_query(self) -> Tensor | None:
        return self.parts.edge_sets.get("user_query")

    @property
    def query_item(self) -> Tensor | None:
        return self.parts.edge_sets.get("query_item")

    @property
    def rejected(self) -> Tensor | None:
        return self.parts.edge_sets.get("rejected")

    @property
    def users(self) -> pd.Index:
        """The id of each user, by position."""
        return self.parts.layers["users"].index

    @property
    def items(self) -> pd.Index:
        """The id of each item, by position."""
        return self.parts.layers["items"].index

    @property
    def queries(self) -> pd.Index:
        """Each query, by position. Empty in a graph without queries."""
        return self.parts.layers["queries"].index

    @property
    def edge_sets(self) -> dict[str, Tensor]:
        """The edge sets that are present, by name."""
        return dict(self.parts.edge_sets)

    @property
    def device(self) -> torch.device:
        """Where the edge sets are."""
        return self.user_item.device

    @property
    def dtype(self) -> torch.dtype:
        """The type of the weights: float32 or float64."""
        return self.user_item.dtype

    def ids(self, layer: str) -> pa.Array:
        """The ids of "users", "items" or "queries" as an Arrow array, to build tables from."""
        check_choice("layer", layer, self.parts.layers)
        return self.parts.layers[layer].array

    def find(self, layer: str, ids: Any) -> np.ndarray:
        """The positions of `ids` among the "users", "items" or "queries"; -1 for an unknown one.

        A number finds the text that spells it, and the reverse: 7 and "7", but never "007".
        """
        check_choice("layer", layer, self.parts.layers)
        return self.parts.layers[layer].find(ids)

    def to(self, *args: Any, **kwargs: Any) -> Graph:
        """This graph on another device or in another precision. Arguments are as in `Tensor.to`."""
        like = torch.empty(0, device=self.device, dtype=self.dtype).to(*args, **kwargs)
        check_choice("A graph's dtype", like.dtype, (torch.float32, torch.float64))
        found = self.parts
        if like.dtype != self.dtype and found.events is not None:  # weights are summed anew
            found = found.linked(like.dtype)
        edges = {name: _moved(e, like.device, like.dtype) for name, e in found.edge_sets.items()}
        if all(edges[name] is e for name, e in self.edge_sets.items()):
            return self
        return self.of_parts(replace(self.parts, edge_sets=edges))

    def to_edge_index(self, name: str = "user_item") -> Tensor:
        """An edge set's indices, 2 × edges, in the order of its `values()`."""
        return self._edges(name).indices().clone()

    def to_scipy(self, name: str = "user_item") -> Any:
        """An edge set as a `scipy.sparse.csr_array`."""
        from scipy.sparse import csr_array

        edges = self._edges(name).detach().cpu()
        rows, columns = edges.indices().numpy().astype(np.int32)
        return csr_array((edges.values().numpy().copy(), (rows, columns)), shape=tuple(edges.shape))

    def to_torch_sparse(self, name: str = "user_item") -> Any:
        """An edge set as a `torch_sparse.SparseTensor`."""
        from torch_sparse import SparseTensor

        edges = self._edges(name).clone()
        rows, columns = edges.indices()
        return SparseTensor(
            row=rows, col=columns, value=edges.values(), sparse_sizes=edges.shape, is_sorted=True
        )

    def fingerprint(self, events: bool = False) -> str:
        """A hash of the ids, the edges and their weights, the same on every device.

        With `events`, it also covers those and their times, in whatever order they came.
        """
        digest = hashlib.sha256()
        for layer, vocabulary in self.parts.layers.items():
            ids = vocabulary.array
            digest.update(f"{layer} {len(ids)} {ids.type if len(ids) else ''}".encode())
            if ids.type == TEXT:
                whole = pa.LargeListArray.from_arrays([0, len(ids)], ids)
                digest.update(pc.binary_join(whole, pa.scalar("", TEXT))[0].as_buffer())
                ids = pc.binary_length(ids)
            digest.update(ids.to_numpy())
        for name, edges in sorted(self.edge_sets.items(), key=_usual_first):
            edges = edges.detach().cpu()
            digest.update(f"{name} {edges._nnz()} {edges.dtype}".encode())
            digest.update(edges.indices().numpy().data)
            digest.update(edges.values().numpy().data)
        if events:
            table = self.events.select(sorted({*LAYERS, "time"} & set(self.events.column_names)))
            digest.update(
                pd.util.hash_pandas_object(table.to_pandas(), index=False).to_numpy().sum()
            )
        return digest.hexdigest()

    def __getattr__(self, name: str) -> Any:
        """A further edge set, or a further layer's ids."""
        if (parts := vars(self).get("parts")) and name in parts.edge_sets:
            return parts.edge_sets[name]
        if parts and name in parts.layers:
            return parts.layers[name].index
        raise AttributeError(f"This Graph has no attribute, edge set or layer {name!r}.")

    def __repr__(self) -> str:
        nodes = [f"{len(ids):,} {layer}" for layer, ids in self.parts.layers.items() if len(ids)]
        edges = [f"{e._nnz():,} {name}" for name, e in self.edge_sets.items()]
        dtype = str(self.dtype).removeprefix("torch.")
        return f"Graph({', '.join(nodes)}; edges: {', '.join(edges)}; {dtype} on {self.device})"

    def __getstate__(self) -> tuple[Any, ...]:
        # Dense parts: torch keeps every sparse tensor that plain pickle loads alive for good.
        dense = {name: (e.indices(), e.detach().values()) for name, e in self.edge_sets.items()}
        return replace(self.parts, edge_sets={}), dense

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        parts, dense = state
        edges = {
            name: edge_set(indices, values, shape_of(parts.ends[name], parts.layers))
            for name, (indices, values) in dense.items()
        }
        self.parts = replace(parts, edge_sets=edges)

    def _with_matrix(
        self, matrix: Any, name: str, ends: tuple[str, str]
    ) -> tuple[GraphParts, Tensor]:
        refuse_rows(matrix, name)
        given, layers = entries(matrix, name), dict(self.parts.layers)
        sizes = given.shape or (given.extent(0), given.extent(1))
        for layer in set(ends) - layers.keys():
            size = max(size for end, size in zip(ends, sizes, strict=True) if end == layer)
            layers[layer] = Vocabulary(range(size))
        return replace(self.parts, layers=layers), as_edges(given, shape_of(ends, layers), name)

    def _with_table(
        self, table: pd.DataFrame, name: str, ends: tuple[str, str]
    ) -> tuple[GraphParts, Tensor]:
        pairs = pairs_of(table, name, ends, self.fold_queries)
        # A file's ids are text, which must not turn the log's integers into text too.
        known = self.parts.layers
        named = {end: ids.typed_like(known.get(end)) for end, ids in pairs.layers.items()}
        parts, positions = self.parts.grown(named)
        rows, columns = (
            np.append(positions[end], -1)[codes]
            for end, codes in zip(ends, (pairs.rows, pairs.columns), strict=True)
        )
        made, _ = from_pairs(rows, columns, pairs.weights, shape_of(ends, parts.layers), self.dtype)
        return parts.linked(self.dtype), made

    def _like(self, parts: GraphParts) -> Graph:
        edges = {name: _moved(e, self.device, self.dtype) for name, e in parts.edge_sets.items()}
        return self.of_parts(replace(parts, edge_sets=edges))

    def _edges(self, name: str) -> Tensor:
        check_choice("The edge set", name, self.edge_sets)
        return self.edge_sets[name]


def _usual_first(named: tuple[str, Tensor]) -> tuple[int, str]:
    return [*EDGE_SETS, named[0]].index(named[0]), named[0]


def _moved(edges: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    if (edges.device, edges.dtype) == (device, dtype):
        return edges
    return edge_set(edges.indices().to(device), edges.values().to(device, dtype), edges.shape)


def _given_layers(ids: tuple[Any, Any, Any], fold_queries: bool) -> dict[str, Vocabulary]:
    return {
        layer: Vocabulary.given(layer, given, fold_queries and layer == "queries")
        for layer, given in zip(LAYERS, ids, strict=True)
        if given is not None
    }
