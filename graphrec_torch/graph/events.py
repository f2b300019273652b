"""A log's events as positions in the graph's layers. The usual edge sets follow from them.

The table has these columns, of which all but the first two may be absent:

    users, items, queries   int32 positions, or -1 where the event has none
    time                    in UTC; null where unknown
    weight                  null counts as 1
    liked                   false for a rating that is too low; null counts as true
    spelling                the query as typed; null where that is its folded form
    edge                    true for an edge of a matrix, which stands for rows that are not known
"""

import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from graphrec_torch.data.reading.cells import CellError
from graphrec_torch.data.reading.kinds import EVENT_WEIGHT
from graphrec_torch.data.reading.times import parse_times
from graphrec_torch.errors import InputError
from graphrec_torch.graph.edges import check_limit, from_pairs
from graphrec_torch.graph.vocabulary import TEXT, Vocabulary, to_arrow
from graphrec_torch.threads import in_threads

# Each layer's column in a log, and the layers of each edge set's rows and columns.
LAYERS = {"users": "user_id", "items": "item_id", "queries": "query"}
EDGE_SETS = {
    "user_item": ("users", "items"),
    "user_query": ("users", "queries"),
    "query_item": ("queries", "items"),
    "rejected": ("users", "items"),
}
TIME = pa.timestamp("us", "UTC")
_TYPES = dict.fromkeys(LAYERS, pa.int32()) | {
    "time": TIME,
    "weight": pa.float64(),
    "liked": pa.bool_(),
    "spelling": TEXT,
    "edge": pa.bool_(),
}
_FEW_ROWS = 50_000  # they are done before threads would have started

Layers = Mapping[str, Vocabulary]


def of_log(
    log: pd.DataFrame, weights: str | None, fold_queries: bool
) -> tuple[pa.Table, dict[str, Vocabulary], int]:
    """The log's events, its own ids, and how many spellings of queries were merged."""
    ids = {
        layer: to_arrow(_column(log, name))
        for layer, name in LAYERS.items()
        if name != "query" or name in log
    }

    def encode(layer: str) -> tuple[Vocabulary, np.ndarray, int]:
        is_query = layer == "queries"
        return Vocabulary.encode(ids[layer], fold_queries and is_query, is_query)

    layers, merged = {"queries": Vocabulary(range(0), fold_queries)}, {"queries": 0}
    columns = {}
    for layer, found in zip(ids, in_threads(encode, list(ids), _threads(log)), strict=True):
        layers[layer], columns[layer], merged[layer] = found
    if "timestamp" in log and not log["timestamp"].isna().all():
        with suppress(InputError):  # what needs times says so, and nothing else minds
            columns["time"] = pa.array(parse_times(log["timestamp"])).cast(TIME)
    if weights not in (None, "count"):
        columns["weight"] = _weights(_column(log, weights), clicked=columns["items"] >= 0)
    if weights not in (None, EVENT_WEIGHT) and EVENT_WEIGHT in log:
        by_kind = _weights(_column(log, EVENT_WEIGHT), clicked=columns["items"] >= 0)
        columns["weight"] = by_kind * columns.get("weight", 1)
    if "liked" in log:
        columns["liked"] = _liked(_column(log, "liked"))
    if merged["queries"] or not layers["queries"].is_folded:
        columns["spelling"] = ids["queries"].cast(TEXT)
    return pa.table(columns), layers, merged["queries"]


def of_edges(edge_sets: Mapping[str, Tensor]) -> pa.Table:
    """An event for each edge, from which the same edges follow."""
    tables = []
    for name in (name for name in EDGE_SETS if name in edge_sets):
        edges = edge_sets[name].detach().cpu()
        ends = dict(zip(EDGE_SETS[name], edges.indices().int().numpy(), strict=True))
        columns = dict.fromkeys(("users", "items"), np.full(edges._nnz(), -1, np.int32)) | ends
        if name == "rejected":
            columns["liked"] = np.zeros(edges._nnz(), bool)
        elif bool((edges.values() != 1).any()):
            columns["weight"] = edges.values().double().numpy()
        tables.append(pa.table(columns | {"edge": np.ones(edges._nnz(), bool)}))
    return joined(*tables)


def joined(*tables: pa.Table) -> pa.Table:
    events = pa.concat_tables(tables, promote_options="default")
    if "queries" not in events.column_names:
        return events
    return with_column(events, "queries", events["queries"].fill_null(-1))


def check_further(
    events: pa.Table | None, new: pa.Table, log: pd.DataFrame, weights: str | None
) -> None:
    """Refuse a log whose `new` events would lose for good what it shares with the earlier ones."""
    lost = set(() if events is None else events.column_names) - set(new.column_names)
    if "time" in lost and "timestamp" in log:
        try:
            parse_times(log["timestamp"])
        except CellError as error:
            raise InputError(
                f"The model keeps its rows' times, and in the new rows {error.problem} "
                "To add them without times, set data.timestamp=false."
            ) from None
    has_kinds = "event" in log or "event" in log.attrs.get("source", {}).get("columns", ())
    waived = log.attrs.get("source", {}).get("options", {}).get("event") is False
    if weights == "count" and "weight" in lost and has_kinds and not waived:
        raise InputError(
            "The model's rows were weighed by kind, but it does not record the kinds' weights. "
            "Read the new rows with the same events=, or with event=False to weigh each as 1."
        )


def continuing(events: pa.Table, last: pd.Timestamp | None) -> pa.Table:
    """Rows whose times only count them, moved to follow the `last` time."""
    if last is None or "time" not in events.column_names:
        return events
    shift = last + pd.Timedelta(seconds=1) - pc.min(events["time"]).as_py()
    return with_column(events, "time", pc.add(events["time"], pa.scalar(shift, pa.duration("us"))))


def renumbered(events: pa.Table, moves: Mapping[str, np.ndarray]) -> pa.Table:
    """The events after each node n of a layer has moved to `moves[layer][n]`."""
    for layer in moves.keys() & events.column_names:
        move = moves[layer]
        if not np.array_equal(move, np.arange(len(move))):
            moved = np.append(move, -1).astype(np.int32).take(events[layer].to_numpy())
            events = with_column(events, layer, pa.array(moved))
    return events


def linked(
    events: pa.Table, layers: Layers, weights: str | None, dtype: torch.dtype
) -> tuple[dict[str, Tensor], int]:
    """The edge sets that follow from the events, on the CPU, and the number of clicks."""
    for layer, vocabulary in layers.items():
        check_limit(len(vocabulary), layer)
    has = set(events.column_names)
    users, items = events["users"].to_numpy(), events["items"].to_numpy()
    amounts: np.ndarray | bool = weights is not None
    if "weight" in has:
        amounts = events["weight"].to_numpy()
    pairs: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray | bool]] = {}
    if "liked" in has:
        liked = events["liked"].fill_null(True).to_numpy()
        if ((items[~liked] >= 0) & (users[~liked] >= 0)).any():
            pairs["rejected"] = users[~liked], items[~liked], False
        items = np.where(liked, items, -1)
    pairs["user_item"] = users, items, amounts
    if "queries" in has:
        pairs["user_query"] = users, events["queries"].to_numpy(), amounts
        pairs["query_item"] = events["queries"].to_numpy(), items, amounts

    def link(name: str) -> tuple[Tensor, int]:
        shape = shape_of(EDGE_SETS[name], layers)
        return from_pairs(*pairs[name], shape, dtype, add=weights is not None)

    names = [name for name in EDGE_SETS if name in pairs]
    made = dict(zip(names, in_threads(link, names, _threads(events)), strict=True))
    weightless = int(((amounts == 0) & (users >= 0) & (items >= 0)).sum()) if "weight" in has else 0
    return {name: edges for name, (edges, _) in made.items()}, made["user_item"][1] - weightless


def counted(events: pa.Table, clicks: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """Which events may give an edge, to an item if `clicks`, and the weights of all."""
    counts, weights = np.ones(len(events), bool), None
    if clicks and "liked" in events.column_names:
        counts &= events["liked"].fill_null(True).to_numpy()
    if "weight" in events.column_names:
        weights = events["weight"].fill_null(1).to_numpy()
        counts &= weights > 0
    return counts, weights


def check(events: pa.Table, layers: Layers) -> None:
    """Refuse events from a file that `linked` could not trust."""
    for field in events.schema:
        if _TYPES.get(field.name) != field.type:
            raise ValueError(f"its events have a column {field.name} of {field.type}")
    for layer in LAYERS.keys() & events.column_names:
        positions = events[layer].to_numpy()
        if not (positions.min(initial=0) >= -1 and positions.max(initial=-1) < len(layers[layer])):
            raise ValueError(f"an event lies outside its {layer}")
    if "weight" in events.column_names and (events["weight"].to_numpy() < 0).any():
        raise ValueError("an event has a negative weight")


def shape_of(ends: tuple[str, str], layers: Layers) -> tuple[int, int]:
    return len(layers[ends[0]]), len(layers[ends[1]])


def _threads(rows: Collection[object]) -> int | None:
    return 1 if len(rows) < _FEW_ROWS else None


def with_column(events: pa.Table, name: str, column: pa.Array | pa.ChunkedArray) -> pa.Table:
    return events.set_column(events.column_names.index(name), name, column)


def _column(log: pd.DataFrame, name: str) -> pd.Series:
    if not isinstance(log, pd.DataFrame):
        raise InputError(f"A log is a DataFrame, not {type(log).__name__}. Read one with read_log.")
    if list(log.columns).count(name) != 1:
        listed = ", ".join(map(str, log.columns))
        raise InputError(f"The log needs one column named {name}. Its columns: {listed}.")
    return log[name]


def _weights(column: pd.Series, clicked: np.ndarray) -> np.ndarray:
    weights = pd.to_numeric(column, errors="coerce").to_numpy(
        np.float64, na_value=np.nan, copy=True
    )
    weights[column.isna().to_numpy() & ~clicked] = 1  # a search without a click has no rating
    if (wrong := ~np.isfinite(weights)).any():
        row = wrong.argmax()
        raise InputError(
            f"Row {column.index[row]} of the log has {column.name} {column.iloc[row]}. "
            "Weights must be finite numbers."
        )
    negative, zero = int((weights < 0).sum()), int((weights == 0).sum())
    is_counted = column.name == "weight" and "weight" in column.attrs.get("source", {}).get(
        "columns", ()
    )
    if negative and not is_counted:  # a log that was read with its weights has the counts already
        warnings.warn(
            f"Rows that make no edge: {negative:,} with a negative {column.name}, "
            f"and {zero:,} with 0.",
            stacklevel=2,
        )
    return np.maximum(weights, 0, out=weights)  # a return takes nothing from the purchase


def _liked(column: pd.Series) -> np.ndarray:
    try:
        return column.astype("boolean").to_numpy(bool, na_value=True)
    except (TypeError, ValueError):
        raise InputError(
            "The log's liked column must hold True or False, or be left out."
        ) from None
