"""Training and test data as logs, graphs or matrices, and how each is cut."""

import copy
from dataclasses import replace
from typing import NamedTuple, TypeAlias, TypeGuard

import numpy as np
import pandas as pd
import pyarrow as pa
from torch import Tensor

from graphrec_torch.data.foreign import TableLike, as_frame, is_table, refuse_rows
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.splits import Cut, GivenTest, GivesHistories, Split
from graphrec_torch.graph.edges import SciPyMatrix, TorchSparseTensor, as_edges, entries
from graphrec_torch.graph.events import LAYERS
from graphrec_torch.graph.graph import Graph
from graphrec_torch.recommender import Recommender

Matrix: TypeAlias = Tensor | np.ndarray | SciPyMatrix | TorchSparseTensor
Data: TypeAlias = TableLike | Graph | Matrix | tuple[Tensor, Tensor]
"""A log, a graph, or a users × items matrix in any form that `Graph` takes."""


def is_data(given: object) -> TypeGuard[Data]:
    return is_table(given) or isinstance(given, Graph | Matrix | tuple | list)


def log_or_graph(data: Data, recommender: Recommender) -> pd.DataFrame | Graph:
    """A matrix becomes a graph that keeps its positions."""
    data = as_frame(data)
    if isinstance(data, pd.DataFrame | Graph):
        return data
    return Graph(data, weights=recommender.weights, fold_queries=recommender.fold_queries)


def rows_to_test(test: Data, train: pd.DataFrame | Graph) -> pd.DataFrame:
    """Test data as a log. A matrix has no ids, so it is read in the training graph's positions."""
    if is_table(test):
        return as_frame(test)
    if isinstance(test, Graph):
        return rows_of(test)
    refuse_rows(test, "The test matrix")
    if not isinstance(train, Graph):
        raise InputError(
            "The test matrix has no ids to match with those of the training log. "
            "Give Graph(matrix, users=..., items=...), or the test rows as a log."
        )
    given, users, items = entries(test, "The test matrix"), train.users, train.items
    if given.shape is None:  # an edge_index states no shape, so it may number further nodes
        users, items = (
            range(max(len(ids), given.extent(axis))) if isinstance(ids, pd.RangeIndex) else ids
            for axis, ids in enumerate((users, items))
        )
    edges = as_edges(given, (len(users), len(items)), "The test matrix")
    return rows_of(Graph(edges, users=users, items=items))


def rows_of(graph: Graph) -> pd.DataFrame:
    """The graph's events as a log. `event` is each row's number among them."""
    events = graph.events
    columns = {"event": pa.array(np.arange(len(events)))}
    for layer in ("users", "items"):
        positions = events[layer].to_numpy()
        columns[LAYERS[layer]] = graph.ids(layer).take(pa.array(positions, mask=positions < 0))
    for name, column in (("time", "timestamp"), ("liked", "liked")):
        if name in events.column_names:
            columns[column] = events[name]
    if "weight" in events.column_names and (weightless := events["weight"].to_numpy() == 0).any():
        liked = columns["liked"].fill_null(True).to_numpy() if "liked" in columns else True
        columns["liked"] = pa.array(liked & ~weightless)  # they made no edge, so are no targets
    table = pa.table(columns)
    if "edge" in events.column_names:  # a matrix's query-item edges are nobody's clicks
        table = table.filter(~ownerless_edges(graph))
    exact = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}  # beside missing ids
    return table.to_pandas(types_mapper=exact.get)


def as_rows(data: pd.DataFrame | Graph) -> pd.DataFrame:
    return rows_of(data) if isinstance(data, Graph) else data


def ownerless_edges(graph: Graph) -> np.ndarray:
    """Which events are edges of a matrix that has no users. A guest's click is not among them."""
    events = graph.events
    if "edge" not in events.column_names:
        return np.zeros(len(events), bool)
    return (events["users"].to_numpy() < 0) & events["edge"].fill_null(False).to_numpy()


class Sides(NamedTuple):
    """A `Cut` of a log or a graph. What is fitted or searched on keeps the data's form."""

    train: pd.DataFrame | Graph
    test: pd.DataFrame
    history: pd.DataFrame | None
    searchable: pd.DataFrame | Graph


def cut(data: pd.DataFrame | Graph, split: Split) -> Sides:
    """The training and the test data. A graph keeps its nodes and its further edge sets."""
    if isinstance(split, GivenTest):
        return Sides(data, split.test, split.history, data)
    if isinstance(data, Graph) and ownerless_edges(data).any():
        raise InputError(
            "This graph does not say which search led to a click, so its query edges would give "
            "the held-out clicks away. Give the log, or the test data itself."
        )
    train, test, history, searchable = cut_rows(as_rows(data), split)
    if not isinstance(data, Graph):
        return Sides(train, test, history, train if searchable is None else searchable)
    graph = _part(data, train)
    history = None if history is None else _with_queries_and_weights(data, history)
    return Sides(graph, test, history, graph if searchable is None else _part(data, searchable))


def cut_rows(log: pd.DataFrame, split: Split) -> Cut:
    return split.with_histories(log) if isinstance(split, GivesHistories) else Cut(*split(log))


def _part(graph: Graph, rows: pd.DataFrame) -> Graph:
    parts = replace(graph.parts, events=graph.events.take(rows["event"].to_numpy(np.int64)))
    return Graph.of_parts(parts.linked(graph.dtype)).to(graph.device)


def _with_queries_and_weights(graph: Graph, rows: pd.DataFrame) -> pd.DataFrame:
    events, columns = graph.events.take(rows["event"].to_numpy(np.int64)), {}
    if "queries" in events.column_names:
        positions = events["queries"].to_numpy()
        queries = graph.ids("queries").take(pa.array(positions, mask=positions < 0))
        columns["query"] = pd.arrays.ArrowExtensionArray(queries)
    if graph.weights is not None and "weight" in events.column_names:
        columns[graph.weights] = events["weight"].to_numpy()
    return rows.assign(**columns)


def with_edges_by_id(recommender: Recommender, log: pd.DataFrame) -> Recommender:
    """A further matrix is in the whole log's positions. A cut moves those, but not the ids."""
    if all(isinstance(edges, pd.DataFrame) for edges in recommender.edges.values()):
        return recommender
    by_id = copy.copy(recommender)
    by_id.edges = dict(recommender.graph_of(log).further_edges().items())
    return by_id
