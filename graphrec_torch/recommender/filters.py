"""What a list may hold: allow-lists, attributes and exclusions, as masks and rows."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from graphrec_torch.data.catalog import TRUTHS
from graphrec_torch.data.foreign import as_frame
from graphrec_torch.data.log import as_log
from graphrec_torch.data.reading.columns import USER, Role
from graphrec_torch.errors import InputError, UnknownIdError, check_choice
from graphrec_torch.graph.graph import LAYERS, Graph
from graphrec_torch.graph.vocabulary import Vocabulary, as_ids, as_sequence, spelling_of
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.output.tables import unguarded
from graphrec_torch.recommender.arguments import Where
from graphrec_torch.recommender.lookup import ids_and_weights, locate


def allow_list(
    graph: Graph, items: Any, unknown: str, where: Where | None = None, layer: str = "items"
) -> Tensor | None:
    """A mask of the items listed, or each item's factor from a mapping of ids to numbers.

    Only those are allowed that also have the attributes of `where`.
    """
    having = None if where is None else _having(graph, where, unknown)
    if items is None:
        return having
    ids, factors = ids_and_weights(items, layer, "factor")
    positions = locate(graph, layer, ids, unknown)
    allowed = torch.zeros(len(graph.ids(layer)), dtype=torch.bool, device=graph.device)
    if factors is None:
        allowed.index_fill_(0, positions[positions >= 0], True)
    else:
        values = torch.from_numpy(factors).to(graph.device, torch.float32)
        allowed = allowed.float().index_put_((positions[positions >= 0],), values[positions >= 0])
    return allowed if having is None else allowed * having


def _having(graph: Graph, where: Where, unknown: str) -> Tensor | None:
    """The items that have, for every attribute named, one of its values."""
    if not isinstance(where, Mapping):
        raise InputError(
            f"where maps attributes to values, as in {{'brand': 'Acme'}}; not {where!r}."
        )
    if not where:
        return None
    if (edges := graph.edge_sets.get("item_attribute")) is None:
        raise InputError("where needs a catalog with categories or tags, and the model has none.")
    (items, attributes), matches = edges.indices(), 0
    for name, values in where.items():
        spelt = [spelling_of(value) or "" for value in as_sequence(values)]
        spelt = [TRUTHS.get(value, value) for value in spelt]
        found = graph.find("attributes", [f"{name}={value}" for value in spelt])
        if (found < 0).any():
            _check_attribute(graph, name, spelt[found.argmin()], unknown)
        wanted = torch.isin(attributes, torch.from_numpy(found).to(graph.device))
        matches = matches + items[wanted].bincount(minlength=edges.shape[0]).clamp(max=1)
    return torch.as_tensor(matches == len(where))


def _check_attribute(graph: Graph, name: str, value: str, unknown: str) -> None:
    pairs = [str(each).partition("=") for each in graph.ids("attributes").to_pylist()]
    check_choice("An attribute in where", name, sorted({own for own, _, _ in pairs}))
    if unknown == "error":
        close = get_close_matches(value, [each for own, _, each in pairs if own == name], 1)
        way_out = f"Did you mean {close[0]!r}?" if close else "To go on, pass unknown=skip."
        raise UnknownIdError(f"No item has the {name} {value!r}. {way_out}")


def _unguarded(given: Any, known: pa.Array) -> pa.Array:
    """Ids from our CSV output, less the apostrophe before a formula unless that is part of one."""
    ids = as_ids(given)
    if (
        not ids.type == known.type == pa.large_string()
        or not pc.any(pc.starts_with(ids, "'")).as_py()
    ):
        return ids
    return pc.if_else(pc.is_in(ids, known), ids, unguarded(ids))


def exclusions(
    graph: Graph,
    exclude: Any,
    owners: tuple[str, pa.Array] | None,
    seen: Csr,
    allowed: Tensor | None,
    layer: str = "items",
) -> tuple[Csr, Tensor | None]:
    """Add `exclude` to what is barred already. Excluding an unknown id needs no remedy.

    It is a list of the layer's ids barred for all, a mapping from the lists' owners to such ids,
    or a table of pairs. `owners` are their column's name and their ids.
    """
    if exclude is None:
        return seen, allowed
    exclude = as_frame(exclude)
    is_pairs = isinstance(exclude, pd.DataFrame) and (
        exclude.shape[1] != 1 or bool(Role(USER).matches([str(exclude.columns[0])]))
    )
    if not (is_pairs or isinstance(exclude, Mapping)):
        if isinstance(exclude, list) and all(isinstance(item, str) for item in exclude):
            exclude = _unguarded(exclude, graph.ids(layer))
        barred = allow_list(graph, exclude, "skip", layer=layer)
        assert barred is not None
        return seen, ~barred if allowed is None else allowed * ~barred
    if owners is None:
        raise InputError("exclude must be a list of items here, as there is no user to match.")
    column, asked = owners
    if isinstance(exclude, Mapping):
        pairs = [(user, item) for user, items in exclude.items() for item in as_sequence(items)]
        users, items = [user for user, _ in pairs], [item for _, item in pairs]
    elif (column, layer) != ("user_id", "items"):
        if not {column, LAYERS[layer]} <= set(exclude.columns):
            raise InputError(
                f"A table of exclusions needs the columns {column} and {LAYERS[layer]} here. "
                f"Its columns: {', '.join(map(str, exclude.columns))}."
            )
        users, items = exclude[column], exclude[LAYERS[layer]]
    else:
        table = as_log(exclude, query=False, timestamp=False, event=False) if len(exclude) else None
        users, items = ([], []) if table is None else (table["user_id"], table["item_id"])
    # Matched by id, not by position, because unknown users have exclusions too.
    distinct, lists, _ = Vocabulary.encode(asked, graph.fold_queries and column.endswith("query"))
    rows = distinct.find(_unguarded(users, asked))
    columns = graph.find(layer, _unguarded(items, graph.ids(layer)))
    known = (rows >= 0) & (columns >= 0)
    barred_pairs = torch.tensor(np.stack([rows, columns])[:, known], device=graph.device)
    by_user = Csr.from_pairs(barred_pairs[0], barred_pairs[1], len(distinct), seen.width)
    rows_asked = torch.tensor(lists, device=graph.device).long()
    return seen | by_user.take(rows_asked), allowed
