"""The graph of users, items and queries."""

from __future__ import annotations

import hashlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from graphrec_torch.data.edges import as_edges, check_limit, edge_set, entries, from_pairs, merged
from graphrec_torch.data.vocabulary import TEXT, Vocabulary
from graphrec_torch.errors import InputError, check_choice

# Each layer's column in a log, and the layers of each edge set's rows and columns.
LAYERS = {"users": "user_id", "items": "item_id", "queries": "query"}
EDGE_SETS = {
    "user_item": ("users", "items"),
    "user_query": ("users", "queries"),
    "query_item": ("queries", "items"),
    "rejected": ("users", "items"),
}


class Graph:
    """Who clicked what, who searched for what, and which search led to which click.

    Each edge set is a coalesced `torch.sparse_coo_tensor` of positive weights, or None where it is
    absent. `rejected` holds the pairs rated too low: no edges, but never to be recommended.

    An edge set may be given as a SciPy matrix, a torch tensor of any layout, an `edge_index`, a
    pair `(edge_index, weights)` or a `torch_sparse.SparseTensor`, and keeps its indices and shape.
    `users`, `items` and `queries` name the nodes, which are otherwise numbered from 0.
    `weights` and `fold_queries` say how `extended` reads a log; see `from_log`.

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
    ) -> None:
        if not isinstance(weights, str | None):
            raise InputError(
                "weights names a log's column. Give an edge set's own weights with it, "
                "as (edge_index, weights)."
            )
        matrices = zip(EDGE_SETS, (user_item, user_query, query_item, rejected), strict=True)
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
        edges = {name: as_edges(e, _shape(name, layers), name) for name, e in given.items()}
        precise = any(e.dtype == torch.float64 for e in edges.values())
        like = edges["user_item"].device, torch.float64 if precise else torch.float32
        self._set({name: _moved(e, *like) for name, e in edges.items()}, layers, weights, {})

    @classmethod
    def from_log(
        cls,
        log: pd.DataFrame,
        *,
        users: Any = None,
        items: Any = None,
        queries: Any = None,
        weights: str | None = None,
        fold_queries: bool = True,
    ) -> Graph:
        """The graph of a log with the columns `user_id`, `item_id` and perhaps `query` and `liked`.

        Ids are numbered in the order of `users`, `items` and `queries`, or else sorted: numbers by
        value, text by length and then alphabetically. A row without an item or a query gives just
        the edges that it has. A row whose `liked` is False goes to `rejected`, and is no click.

        Every edge weighs 1, unless `weights` is "count" (its number of rows) or the name of a
        column (its sum over those rows). With `fold_queries`, case and spacing do not tell queries
        apart.

        `merged` counts what was merged on the way: the rows that repeat a user-item pair
        ("pairs"), and the further spellings of queries ("spellings").
        """
        layers, codes, spellings = _encode(log, fold_queries)
        if log.empty and users is None:
            raise InputError("The log has no rows. Check the filters that made it.")
        for layer, given in _given_layers((users, items, queries), fold_queries).items():
            if layer in codes:
                positions = given.find(layers[layer].array)
                if (positions < 0).any():
                    absent = layers[layer].array[int(positions.argmin())].as_py()
                    raise InputError(
                        f"The log has the {LAYERS[layer]} {absent!r}, which is not in {layer}=. "
                        "Add it there, or remove its rows."
                    )
                codes[layer] = _renumbered(codes[layer], positions)
            layers[layer] = given
        edges, clicks = _link(log, layers, codes, weights)
        counts = {"pairs": clicks - edges["user_item"]._nnz(), "spellings": spellings}
        return cls.__new__(cls)._set(edges, layers, weights, counts)

    def extended(self, log: pd.DataFrame) -> Graph:
        """The graph that `from_log` would make of this one's rows and those of `log` together.

        Sorted ids are sorted anew, so positions may move; in any other order, new ids come last.
        Sums of fractional weights can differ in their last bit. `merged` counts the new rows only.
        """
        new_layers, codes, spellings = _encode(log, self.fold_queries)
        layers, moves = {}, {}
        with ThreadPoolExecutor() as pool:
            unions = pool.map(lambda layer: self._layers[layer].union(new_layers[layer]), LAYERS)
            for layer, (vocabulary, old, new) in zip(LAYERS, unions, strict=True):
                layers[layer], moves[layer] = vocabulary, old
                if layer in codes:
                    codes[layer] = _renumbered(codes[layer], new)
        edges, clicks = _link(log, layers, codes, self.weights)
        for name, old_edges in self.edge_sets.items():
            if name not in edges:
                nothing = np.empty(0, np.int32)
                edges[name], _ = from_pairs(nothing, nothing, False, _shape(name, layers))
            rows, columns = (moves[layer] for layer in EDGE_SETS[name])
            add = self.weights is not None and name != "rejected"
            edges[name] = merged(old_edges, rows, columns, edges[name], add)
        added = edges["user_item"]._nnz() - self.user_item._nnz()
        counts = {"pairs": clicks - added, "spellings": spellings}
        graph = type(self).__new__(type(self))._set(edges, layers, self.weights, counts)
        return graph.to(self.device, self.dtype)

    @property
    def users(self) -> pd.Index:
        """The id of each user, by position."""
        return self._layers["users"].index

    @property
    def items(self) -> pd.Index:
        """The id of each item, by position."""
        return self._layers["items"].index

    @property
    def queries(self) -> pd.Index:
        """Each query, by position. Empty in a graph without queries."""
        return self._layers["queries"].index

    @property
    def edge_sets(self) -> dict[str, Tensor]:
        """The edge sets that are present, by name."""
        return {name: edges for name in EDGE_SETS if (edges := getattr(self, name)) is not None}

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
        check_choice("layer", layer, LAYERS)
        return self._layers[layer].array

    def find(self, layer: str, ids: Any) -> np.ndarray:
        """The positions of `ids` among the "users", "items" or "queries"; -1 for an unknown one.

        A number finds the text that spells it, and the reverse: 7 and "7", but never "007".
        """
        check_choice("layer", layer, LAYERS)
        return self._layers[layer].find(ids)

    def to(self, *args: Any, **kwargs: Any) -> Graph:
        """This graph on another device or in another precision. Arguments are as in `Tensor.to`."""
        like = torch.empty(0, device=self.device, dtype=self.dtype).to(*args, **kwargs)
        check_choice("A graph's dtype", like.dtype, (torch.float32, torch.float64))
        edges = {name: _moved(e, like.device, like.dtype) for name, e in self.edge_sets.items()}
        if all(edges[name] is e for name, e in self.edge_sets.items()):
            return self
        return type(self).__new__(type(self))._set(edges, self._layers, self.weights, self.merged)

    def to_edge_index(self, name: str = "user_item") -> Tensor:
        """An edge set's indices, 2 × edges, in the order of its `values()`."""
        return self._edges(name).indices().clone()

    def to_scipy(self, name: str = "user_item") -> Any:
        """An edge set as a `scipy.sparse.csr_array`."""
        from scipy.sparse import csr_array

        edges = self._edges(name).detach().cpu()
        rows, columns = edges.indices().numpy().astype(np.int32)
        return csr_array((edges.values().numpy(), (rows, columns)), shape=tuple(edges.shape))

    def to_torch_sparse(self, name: str = "user_item") -> Any:
        """An edge set as a `torch_sparse.SparseTensor`."""
        from torch_sparse import SparseTensor

        edges = self._edges(name)
        rows, columns = edges.indices()
        return SparseTensor(
            row=rows, col=columns, value=edges.values(), sparse_sizes=edges.shape, is_sorted=True
        )

    def fingerprint(self) -> str:
        """A hash of the ids, the edges and their weights, the same on every device."""
        digest = hashlib.sha256()
        for layer, vocabulary in self._layers.items():
            ids = vocabulary.array
            digest.update(f"{layer} {len(ids)} {ids.type if len(ids) else ''}".encode())
            if ids.type == TEXT:
                whole = pa.LargeListArray.from_arrays([0, len(ids)], ids)
                digest.update(pc.binary_join(whole, pa.scalar("", TEXT))[0].as_buffer())
                ids = pc.binary_length(ids)
            digest.update(ids.to_numpy())
        for name, edges in self.edge_sets.items():
            edges = edges.detach().cpu()
            digest.update(f"{name} {edges._nnz()} {edges.dtype}".encode())
            digest.update(edges.indices().numpy().data)
            digest.update(edges.values().numpy().data)
        return digest.hexdigest()

    def __repr__(self) -> str:
        nodes = [f"{len(ids):,} {layer}" for layer, ids in self._layers.items() if len(ids)]
        edges = [f"{e._nnz():,} {name}" for name, e in self.edge_sets.items()]
        dtype = str(self.dtype).removeprefix("torch.")
        return f"Graph({', '.join(nodes)}; edges: {', '.join(edges)}; {dtype} on {self.device})"

    def __getstate__(self) -> tuple[Any, ...]:
        # Dense parts: torch keeps every sparse tensor that plain pickle loads alive for good.
        parts = {name: (e.indices(), e.detach().values()) for name, e in self.edge_sets.items()}
        return parts, self._layers, self.weights, self.merged

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        parts, layers, weights, counts = state
        edges = {
            name: edge_set(indices, values, _shape(name, layers))
            for name, (indices, values) in parts.items()
        }
        self._set(edges, layers, weights, counts)

    def _set(
        self,
        edges: dict[str, Tensor],
        layers: dict[str, Vocabulary],
        weights: str | None,
        counts: dict[str, int],
    ) -> Graph:
        self.user_item: Tensor = edges["user_item"]
        self.user_query: Tensor | None = edges.get("user_query")
        self.query_item: Tensor | None = edges.get("query_item")
        self.rejected: Tensor | None = edges.get("rejected")
        self._layers: dict[str, Vocabulary] = {layer: layers[layer] for layer in LAYERS}
        self.weights: str | None = weights
        self.fold_queries: bool = layers["queries"].fold
        self.merged: dict[str, int] = {"pairs": 0, "spellings": 0} | counts
        return self

    def _edges(self, name: str) -> Tensor:
        check_choice("The edge set", name, self.edge_sets)
        return self.edge_sets[name]


def _moved(edges: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    if (edges.device, edges.dtype) == (device, dtype):
        return edges
    return edge_set(edges.indices().to(device), edges.values().to(device, dtype), edges.shape)


def _shape(name: str, layers: dict[str, Vocabulary]) -> tuple[int, int]:
    rows, columns = EDGE_SETS[name]
    return len(layers[rows]), len(layers[columns])


def _given_layers(ids: tuple[Any, Any, Any], fold_queries: bool) -> dict[str, Vocabulary]:
    return {
        layer: Vocabulary.given(layer, given, fold_queries and layer == "queries")
        for layer, given in zip(LAYERS, ids, strict=True)
        if given is not None
    }


def _renumbered(codes: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.append(positions, -1).astype(np.int32)[codes]


def _column(log: pd.DataFrame, name: str) -> pd.Series:
    if not isinstance(log, pd.DataFrame):
        raise InputError(f"A log is a DataFrame, not {type(log).__name__}. Read one with read_log.")
    if list(log.columns).count(name) != 1:
        listed = ", ".join(map(str, log.columns))
        raise InputError(f"The log needs one column named {name}. Its columns: {listed}.")
    return log[name]


def _encode(
    log: pd.DataFrame, fold_queries: bool
) -> tuple[dict[str, Vocabulary], dict[str, np.ndarray], int]:
    """The log's own ids, each row's position in each layer, and the spellings merged."""
    columns = {
        layer: _column(log, name)
        for layer, name in LAYERS.items()
        if name != "query" or name in log
    }

    def encode(layer: str) -> tuple[Vocabulary, np.ndarray, int]:
        is_query = layer == "queries"
        return Vocabulary.encode(columns[layer], fold_queries and is_query, is_query)

    layers, codes, spellings = {"queries": Vocabulary(range(0), fold_queries)}, {}, {"queries": 0}
    with ThreadPoolExecutor() as pool:
        for layer, encoded in zip(columns, pool.map(encode, columns), strict=True):
            layers[layer], codes[layer], spellings[layer] = encoded
    if codes["users"].min(initial=0) < 0:
        row = log.index[codes["users"].argmin()]
        raise InputError(f"Row {row} of the log has no user_id. Fill it in, or remove the row.")
    return layers, codes, spellings["queries"]


def _link(
    log: pd.DataFrame,
    layers: dict[str, Vocabulary],
    codes: dict[str, np.ndarray],
    weights: str | None,
) -> tuple[dict[str, Tensor], int]:
    """The log's edge sets, and its number of clicks."""
    for layer, vocabulary in layers.items():
        check_limit(len(vocabulary), layer)
    users, items = codes["users"], codes["items"]
    amounts: np.ndarray | bool = weights == "count"
    if weights is not None and weights != "count":
        amounts = _weights(_column(log, weights), clicked=items >= 0)
    jobs: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray | bool]] = {}
    if "liked" in log:
        liked = _liked(_column(log, "liked"))
        if (items[~liked] >= 0).any():
            jobs["rejected"] = users[~liked], items[~liked], False
            items = np.where(liked, items, -1)
    jobs["user_item"] = users, items, amounts
    if "queries" in codes:
        jobs["user_query"] = users, codes["queries"], amounts
        jobs["query_item"] = codes["queries"], items, amounts
    with ThreadPoolExecutor() as pool:
        made = {
            name: pool.submit(from_pairs, *job, _shape(name, layers)) for name, job in jobs.items()
        }
    return {name: job.result()[0] for name, job in made.items()}, made["user_item"].result()[1]


def _weights(column: pd.Series, clicked: np.ndarray) -> np.ndarray:
    weights = pd.to_numeric(column, errors="coerce").to_numpy(
        np.float64, na_value=np.nan, copy=True
    )
    weights[column.isna().to_numpy() & ~clicked] = 1  # a search without a click has no rating
    wrong = ~(np.isfinite(weights) & (weights >= 0))
    if wrong.any():
        row = wrong.argmax()
        raise InputError(
            f"Row {column.index[row]} of the log has {column.name} {column.iloc[row]}. "
            "Weights must be finite numbers of at least 0."
        )
    return weights


def _liked(column: pd.Series) -> np.ndarray:
    try:
        return column.astype("boolean").to_numpy(bool, na_value=True)
    except (TypeError, ValueError):
        raise InputError(
            "The log's liked column must hold True or False, or be left out."
        ) from None
