"""Where a caller's ids become positions."""

import warnings
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from graphrec_torch.data.foreign import as_frame
from graphrec_torch.data.log import as_log
from graphrec_torch.data.reading.columns import USER, Role
from graphrec_torch.errors import InputError, UnknownIdError, check_choice, check_number
from graphrec_torch.formula.histories import Visits
from graphrec_torch.graph.graph import LAYERS, Graph
from graphrec_torch.graph.vocabulary import as_ids, as_sequence
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.output.tables import unguarded
from graphrec_torch.recommender.model import FALLBACKS

_NOUNS = {"users": "user", "items": "item", "queries": "query"}


def check_unknown(unknown: str, fallbacks: bool = False) -> None:
    check_choice("unknown", unknown, ("error", "skip", *(FALLBACKS if fallbacks else ())))


def locate(graph: Graph, layer: str, ids: Any, unknown: str | None) -> Tensor:
    """Each id's position, or -1 for an unknown one where `unknown` allows that.

    None stands for a call that has no such option.
    """
    ids = as_sequence(ids)
    positions = graph.find(layer, ids)
    if len(missing := np.flatnonzero(positions < 0)):
        first = next(islice(ids, missing[0], None))
        if isinstance(first, list | tuple | set | np.ndarray | pd.Series):
            raise InputError(
                f"The {layer} must be a list of ids, not of {type(first).__name__}s. "
                "Give exclusions for each user as a mapping, or as a table of user_id and item_id."
            )
        if unknown in ("error", None):
            others = f" (nor {len(missing) - 1:,} more)" if len(missing) > 1 else ""
            ways = "unknown=skip or unknown=popular" if layer == "users" else "unknown=skip"
            raise UnknownIdError(
                f"The log has no {_NOUNS[layer]} {as_ids(ids)[missing[0]].as_py()!r}{others}."
                + (f" To go on regardless, pass {ways}." if unknown else "")
            )
    return torch.from_numpy(positions).to(graph.device)


def owners(graph: Graph, layer: str, ids: Any, unknown: str) -> tuple[Tensor | None, pa.Array]:
    """The positions to make lists for, None standing for all, and their ids."""
    known = graph.ids(layer)
    if ids is None:
        return None, known
    ids = as_sequence(ids)
    positions = locate(graph, layer, ids, unknown)
    if unknown == "skip":
        positions = positions[positions >= 0]
    elif unknown in FALLBACKS and bool((positions < 0).any()):
        asked = as_ids(ids)
        if asked.null_count:
            raise InputError(f"The {layer} asked for include a missing value. Remove it.")
        return positions, asked.cast(known.type) if pa.types.is_large_string(known.type) else asked
    return positions, known.take(positions.cpu().numpy())


def allow_list(graph: Graph, items: Any, unknown: str) -> Tensor | None:
    """A mask of the items listed, or each item's factor from a mapping of ids to numbers."""
    if items is None:
        return None
    ids, factors = _ids_and_weights(items, "items", "factor")
    positions = locate(graph, "items", ids, unknown)
    allowed = torch.zeros(len(graph.items), dtype=torch.bool, device=graph.device)
    if factors is None:
        return allowed.index_fill_(0, positions[positions >= 0], True)
    values = torch.from_numpy(factors).to(graph.device, torch.float32)
    return allowed.float().index_put_((positions[positions >= 0],), values[positions >= 0])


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
    graph: Graph, exclude: Any, asked: pa.Array | None, seen: Csr, allowed: Tensor | None
) -> tuple[Csr, Tensor | None]:
    """Add `exclude` to what is barred already. Excluding an unknown id needs no remedy.

    It is a list of items barred for all, a mapping from users to items, or a table of pairs.
    """
    if exclude is None:
        return seen, allowed
    exclude = as_frame(exclude)
    is_pairs = isinstance(exclude, pd.DataFrame) and (
        exclude.shape[1] != 1 or bool(Role(USER).matches([str(exclude.columns[0])]))
    )
    if not (is_pairs or isinstance(exclude, Mapping)):
        if isinstance(exclude, list) and all(isinstance(item, str) for item in exclude):
            exclude = _unguarded(exclude, graph.ids("items"))
        barred = allow_list(graph, exclude, "skip")
        assert barred is not None
        return seen, ~barred if allowed is None else allowed * ~barred
    if asked is None:
        raise InputError("exclude must be a list of items here, as there is no user to match.")
    if isinstance(exclude, Mapping):
        pairs = [(user, item) for user, items in exclude.items() for item in as_sequence(items)]
        users, items = [user for user, _ in pairs], [item for _, item in pairs]
    else:
        table = as_log(exclude, query=False, timestamp=False, event=False) if len(exclude) else None
        users, items = ([], []) if table is None else (table["user_id"], table["item_id"])
    # Matched by id, not by position, because unknown users have exclusions too.
    distinct = asked.cast(pa.large_string()).dictionary_encode()
    users, items = _unguarded(users, asked), _unguarded(items, graph.ids("items"))
    rows = pc.index_in(users.cast(pa.large_string()), distinct.dictionary)
    rows, columns = rows.fill_null(-1).to_numpy(), graph.find("items", items)
    known = (rows >= 0) & (columns >= 0)
    barred_pairs = torch.tensor(np.stack([rows, columns])[:, known], device=graph.device)
    by_user = Csr.from_pairs(barred_pairs[0], barred_pairs[1], len(distinct.dictionary), seen.width)
    rows_asked = torch.tensor(distinct.indices.to_numpy(), device=graph.device).long()
    return seen | by_user.take(rows_asked), allowed


def visits(graph: Graph, layer: str, given: Any) -> Visits:
    """A visitor's nodes, from a list of ids or from a mapping of ids to weights."""
    ids, weights = _ids_and_weights([] if given is None else given, layer, "weight")
    positions = locate(graph, layer, ids, "skip").cpu().numpy()
    if unknown := int((positions < 0).sum()):
        first = as_ids(ids)[int(positions.argmin())].as_py()
        noun = _NOUNS[layer] if unknown == 1 else layer
        warnings.warn(f"Skipped {unknown} unknown {noun}, such as {first!r}.", stacklevel=3)
    return Visits(positions[positions >= 0], None if weights is None else weights[positions >= 0])


def _ids_and_weights(given: Any, layer: str, noun: str) -> tuple[Any, np.ndarray | None]:
    """The ids of a list or a mapping, and the mapping's numbers."""
    if isinstance(given, pd.Series) and given.index.name == LAYERS[layer]:  # as from value_counts
        given = given.to_dict()
    if not isinstance(given, Mapping):
        return as_sequence(given), None
    for key, weight in given.items():
        check_number(f"The {noun} of {key!r}", weight, 0, 1e30)
    return list(given), np.array(list(given.values()), np.float64)
