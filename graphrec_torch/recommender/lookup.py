"""Where a caller's ids become positions."""

import warnings
from collections.abc import Mapping
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from torch import Tensor

from graphrec_torch.errors import InputError, UnknownIdError, check_choice, check_number
from graphrec_torch.formula.histories import Visits
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.texts import Texts
from graphrec_torch.graph.graph import LAYERS, Graph
from graphrec_torch.graph.vocabulary import as_ids, as_sequence
from graphrec_torch.recommender.model import FALLBACKS
from graphrec_torch.recommender.searching import as_texts

_NOUNS = {"users": "user", "items": "item", "queries": "query"}


def check_unknown(unknown: str, fallbacks: bool = False) -> None:
    check_choice("unknown", unknown, ("error", "skip", *(FALLBACKS if fallbacks else ())))


def locate(
    graph: Graph, layer: str, ids: Any, unknown: str | None, fallbacks: bool = False
) -> Tensor:
    """Each id's position, or -1 for an unknown one where `unknown` allows that.

    None stands for a call that has no such option, and `fallbacks` for one that takes those too.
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
            ways = "unknown=skip or unknown=popular" if fallbacks else "unknown=skip"
            raise UnknownIdError(
                f"The log has no {_NOUNS[layer]} {as_ids(ids)[missing[0]].as_py()!r}{others}."
                + (f" To go on regardless, pass {ways}." if unknown else "")
            )
    return torch.from_numpy(positions).to(graph.device)


def owners(
    graph: Graph, layer: str, ids: Any, unknown: str, fallbacks: bool = False
) -> tuple[Tensor | None, pa.Array]:
    """The positions to make lists for, None standing for all, and their ids."""
    known = graph.ids(layer)
    if ids is None:
        return None, known
    ids = as_sequence(ids)
    positions = locate(graph, layer, ids, unknown, fallbacks)
    if unknown == "skip":
        positions = positions[positions >= 0]
    elif unknown in FALLBACKS and bool((positions < 0).any()):
        asked = as_ids(ids)
        if asked.null_count:
            raise InputError(f"The {layer} asked for include a missing value. Remove it.")
        return positions, asked.cast(known.type) if pa.types.is_large_string(known.type) else asked
    return positions, known.take(positions.cpu().numpy())


def texts(graph: Graph, queries: Any) -> list[str]:
    """The texts to make lists for. None stands for all of the log's queries."""
    return as_texts(graph.ids("queries") if queries is None else queries)


def visits(hops: Hops, layer: str, given: Any) -> Visits:
    """A visitor's nodes, from a list of ids or from a mapping of ids to weights.

    A query that the log lacks gives its weight to those that share pieces of its text.
    """
    ids, weights = ids_and_weights([] if given is None else given, layer, "weight")
    ids = as_texts(ids) if layer == "queries" else ids
    positions = locate(hops.graph, layer, ids, "skip").cpu().numpy()
    steps, skipped = np.flatnonzero(positions >= 0), np.flatnonzero(positions < 0).tolist()
    found = Visits(positions[steps], None if weights is None else weights[steps])
    if skipped and layer == "queries" and hops.graph.query_item is not None:
        like = {step: Texts.of(hops).queries_like(ids[step]) for step in skipped}
        skipped = [step for step in skipped if not len(like[step].nodes)]
        nodes = np.concatenate([found.nodes, *(one.nodes for one in like.values())])
        shares = np.concatenate([np.ones(len(steps)), *(one.weights for one in like.values())])
        steps = np.concatenate([steps, *(np.full(len(one.nodes), at) for at, one in like.items())])
        order = steps.argsort(kind="stable")
        shares = shares if weights is None else shares * weights[steps]
        found = Visits(nodes[order], shares[order], steps[order])
    if skipped:
        noun = _NOUNS[layer] if len(skipped) == 1 else layer
        first = as_ids(ids)[skipped[0]].as_py()
        warnings.warn(f"Skipped {len(skipped)} unknown {noun}, such as {first!r}.", stacklevel=3)
    return found


def ids_and_weights(given: Any, layer: str, noun: str) -> tuple[Any, np.ndarray | None]:
    """The ids of a list or a mapping, and the mapping's numbers."""
    if isinstance(given, pd.Series) and given.index.name == LAYERS[layer]:  # as from value_counts
        given = given.to_dict()
    if not isinstance(given, Mapping):
        return as_sequence(given), None
    for key, weight in given.items():
        check_number(f"The {noun} of {key!r}", weight, 0, 1e30)
    return list(given), np.array(list(given.values()), np.float64)
