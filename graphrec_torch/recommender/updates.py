"""Further rows for a graph, read as its first ones were. A slip here could not be undone."""

import os
import warnings
from typing import Any

import pandas as pd

from graphrec_torch.data.foreign import TableLike, as_frame
from graphrec_torch.data.reading.columns import has_ratings
from graphrec_torch.data.reading.sources import Source
from graphrec_torch.errors import InputError
from graphrec_torch.graph.graph import Graph
from graphrec_torch.output.files import PathLike


def further_rows(
    graph: Graph, rows: pd.DataFrame | PathLike | list[Source], **typed: Any
) -> pd.DataFrame:
    """The log to extend the graph by. `typed` are `read_log`'s options, for a file."""
    column = None if graph.weights == "count" else graph.weights
    events = graph.parts.events
    filtered = graph.rejected is not None or (events is not None and "liked" in events.column_names)
    if isinstance(rows, pd.DataFrame):
        log = graph.origin.conformed(rows, graph.weights)
    else:
        if column is not None:
            typed["weight"] = typed.get("weight") or column == "weight" or column
        log = graph.origin.read(rows, **typed)
        log = log if column is None else log.rename(columns={"weight": column})
        if filtered and typed.get("min_rating", True) is None:
            log = log.assign(liked=True)
    options = graph.origin.reading["options"] if graph.origin.reading else {}
    names = log.attrs.get("source", {}).get("file_columns", list(map(str, log.columns)))
    if "liked" not in log and "min_rating" in options:
        raise InputError(
            f"The model was fitted with data.min_rating={options['min_rating']}, and the new rows "
            "have no ratings. Read them with min_rating, or give them a column liked=True."
        )
    if "liked" not in log and filtered and has_ratings(names):
        raise InputError(
            "The model was fitted with data.min_rating, and does not record its value. Give it "
            "again, or data.min_rating=null to count every new row as a click. In Python, give "
            "the rows a liked column."
        )
    layers = {"user": "users", "item": "items", "query": "queries"}
    graph.origin.check_update(log, {role: graph.ids(layer) for role, layer in layers.items()})
    return log


def check_times(rows: pd.DataFrame) -> None:
    """For a model that uses times, to which new rows without any would be its oldest."""
    if len(rows) and not ("timestamp" in rows and rows["timestamp"].notna().any()):
        raise InputError(
            "The model's algorithm needs to know when things happened, and the new rows have no "
            "times. Give them a column of times, or use data.timestamp=row if they are in order "
            "and follow the model's. In Python, that is the timestamp= of read_log and as_log."
        )


def histories_graph(graph: Graph, rows: TableLike | PathLike) -> Graph:
    """The graph of another log's users, read as the graph's own log was. Ratings may be absent."""
    if isinstance(rows, str | os.PathLike):
        try:
            log = graph.origin.read(rows)
        except InputError as error:
            if getattr(error.__context__, "role", None) != "rating":
                raise
            log = graph.origin.read(rows, min_rating=None)
    elif isinstance(rows := as_frame(rows), pd.DataFrame):
        log = graph.origin.conformed(rows, graph.weights)
    else:
        raise InputError(
            f"history must be a log, as a table or a file; not a {type(rows).__name__}."
        )
    theirs, unknown = graph.of_other_users(log)
    if unknown:
        rows = f"{unknown:,} of the {len(log):,} rows of history"
        warnings.warn(f"Skipped {rows}, whose items the model does not know.", stacklevel=5)
    return theirs
