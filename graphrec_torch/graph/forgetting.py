"""What is left of a graph's events and ids when users, items or early times are forgotten."""

import warnings
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec_torch.errors import InputError
from graphrec_torch.graph.events import EDGE_SETS, LAYERS, TIME, with_column
from graphrec_torch.graph.parts import GraphParts
from graphrec_torch.graph.vocabulary import TEXT, Vocabulary

Marks = dict[str, np.ndarray]
"""For each layer, a bool for each node. A spare last one is what position -1 finds."""


def without(
    parts: GraphParts, named: Mapping[str, np.ndarray], before: pd.Timestamp | None
) -> GraphParts:
    """The parts, yet to be linked, without the nodes at the `named` positions or earlier events.

    A node goes too if it had an event or an edge, and has none left.
    """
    events = parts.all_events()
    gone = _no_marks(parts)
    for layer, positions in named.items():
        gone[layer][positions] = True
    if len(named.get("users", ())):
        parts = replace(parts, origin=parts.origin.nameless())
        if {"edge", "queries"} <= set(events.column_names):
            gone["queries"] = _only_theirs(events, gone)
    remaining = _remaining(events, gone, before)
    if not len(remaining):
        raise InputError("That would forget every row. To start anew, fit a new model.")

    had, has = _in_use(parts, events, _no_marks(parts)), _in_use(parts, remaining, gone)
    layers, moves = {}, {}
    for layer, vocabulary in parts.layers.items():
        kept = (~gone[layer] & (has[layer] | ~had[layer]))[:-1]
        layers[layer] = vocabulary.filter(kept)
        moves[layer] = np.where(kept, kept.cumsum() - 1, -1)
    left = replace(parts, events=remaining, merged={}).renumbered(layers, moves)
    return _respelt(left)


def _no_marks(parts: GraphParts) -> Marks:
    return {layer: np.zeros(len(ids) + 1, bool) for layer, ids in parts.layers.items()}


def _remaining(events: pa.Table, gone: Marks, before: pd.Timestamp | None) -> pa.Table:
    """Forgetting an item keeps the search that led to it."""
    dropped = gone["users"][events["users"].to_numpy()]
    searched = np.zeros(len(events), bool)
    if "queries" in events.column_names:
        queries = events["queries"].to_numpy()
        dropped |= gone["queries"][queries]
        searched = (queries >= 0) & ~_of_edges(events)
    if before is not None:
        _check_times(events, before)
        dropped |= pc.less(events["time"], pa.scalar(before, TIME)).to_numpy()
    if (lost_item := gone["items"][events["items"].to_numpy()]).any():
        dropped |= lost_item & ~searched
        events = with_column(events, "items", pa.array(np.where(lost_item, -1, events["items"])))
    return events.filter(~dropped)


def _check_times(events: pa.Table, before: pd.Timestamp) -> None:
    timeless = events["time"].null_count if "time" in events.column_names else len(events)
    if timeless:
        raise InputError(
            f"{timeless:,} of the model's {len(events):,} rows have no time, so it cannot tell "
            "which came before. Fit it on a log with times, named by data.timestamp."
        )
    # A window counts back from the latest row, so one wrong clock would empty the model.
    first, last = pc.min_max(events["time"]).as_py().values()
    if first <= pd.Timestamp.now("UTC") < before <= last:
        raise InputError(
            f"The latest row is dated {last:%Y-%m-%d}, and all but such rows from the future would "
            "be forgotten. Correct its time, or forget the rows before a date in the past."
        )


def _of_edges(events: pa.Table) -> np.ndarray:
    if "edge" not in events.column_names:
        return np.zeros(len(events), bool)
    return events["edge"].fill_null(False).to_numpy()


def _only_theirs(events: pa.Table, gone: Marks) -> np.ndarray:
    """The queries that none but the forgotten typed. Bare query-item edges do not say who did."""
    warnings.warn(
        "The model holds query-item edges without their rows, from matrices or an older file. "
        "Those of queries that others typed too stay as they are; a fit on the log removes them.",
        stacklevel=5,
    )
    users, queries = events["users"].to_numpy(), events["queries"].to_numpy()
    theirs, found = gone["users"][users], np.zeros_like(gone["queries"])
    found[queries[theirs]] = True
    found[queries[~theirs & ((users >= 0) | ~_of_edges(events))]] = found[-1] = False
    return found


def _in_use(parts: GraphParts, events: pa.Table, gone: Marks) -> Marks:
    """The nodes of the events, and of the further edges that touch no node that is gone."""
    used = _no_marks(parts)
    for layer in LAYERS.keys() & events.column_names:
        used[layer][events[layer].to_numpy()] = True
    for name in parts.edge_sets.keys() - EDGE_SETS:
        first, second = parts.ends[name]
        rows, columns = parts.edge_sets[name].indices().cpu().numpy()
        stays = ~(gone[first][rows] | gone[second][columns])
        used[first][rows[stays]] = used[second][columns[stays]] = True
    return used


def _respelt(parts: GraphParts) -> GraphParts:
    """A query may have been shown as a forgotten row spelt it."""
    events, queries = parts.all_events(), parts.layers["queries"]
    if "spelling" not in events.column_names:
        return parts
    typed = events["spelling"]
    plain = events["queries"].filter(typed.is_null()).unique().to_numpy()
    spellings = [typed.unique().drop_null(), queries.keys.take(plain[plain >= 0]).cast(TEXT)]
    best, _, _ = Vocabulary.encode(pa.concat_arrays(spellings), fold=True)
    return replace(parts, layers={**parts.layers, "queries": queries.spelt_as(best)})
