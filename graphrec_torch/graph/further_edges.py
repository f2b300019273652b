"""Edge sets beyond those that a log gives, such as friendships or tags."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from graphrec_torch.errors import InputError
from graphrec_torch.graph.events import EDGE_SETS, LAYERS
from graphrec_torch.graph.vocabulary import Vocabulary

EdgeKey = str | tuple[str, str, str]
"""A name that gives its layers, as "item_tag" does; or `(rows' layer, name, columns' layer)`."""

FurtherEdges = Mapping[EdgeKey, Any]
"""Each is a table of ids, or a matrix in the graph's positions."""


class Pairs(NamedTuple):
    """A table's pairs, as positions among the ids that the table itself has for each layer."""

    layers: dict[str, Vocabulary]
    rows: np.ndarray
    columns: np.ndarray
    weights: np.ndarray | bool


def name_and_ends(key: EdgeKey) -> tuple[str, tuple[str, str]]:
    match key:
        case str() if len(nouns := key.split("_")) == 2:
            name, ends = key, (layer_of(nouns[0]), layer_of(nouns[1]))
        case (str(rows), str(name), str(columns)):
            ends = rows, columns
        case _:
            raise InputError(
                f"Cannot tell which layers the edge set {key!r} joins. Name it as in user_user or "
                "item_tag, or give its key as in ('users', 'follows', 'users')."
            )
    for word in (name, *ends):
        if not re.fullmatch(r"[a-z][a-z0-9_]*", word) or word in ("weights", "constant"):
            raise InputError(f"{word!r} cannot name a layer or an edge set. Use a lower-case word.")
    if name in EDGE_SETS:
        raise InputError(f"{name} comes from the log, or from Graph({name}=). Use another name.")
    return name, ends


def layer_of(noun: str) -> str:
    return re.sub(r"(?<=[^aeou])y$", "ie", noun) + "s"


def column_of(layer: str) -> str:
    """What a table of results calls a layer's ids."""
    return LAYERS.get(layer, re.sub(r"ie$", "y", layer.removesuffix("s")))


def pairs_of(table: pd.DataFrame, name: str, ends: tuple[str, str], fold_queries: bool) -> Pairs:
    """Two columns of ids, and perhaps one called `weight`. Without that, every edge weighs 1."""
    ids = table.drop(columns="weight", errors="ignore")
    if ids.shape[1] != 2:
        raise InputError(
            f"The table for {name} needs two columns of ids, and may have one called weight. "
            f"Its columns: {', '.join(map(str, table.columns))}."
        )
    sides = [ids.iloc[:, 0], ids.iloc[:, 1]]
    named = [str(column).removesuffix("_id") for column in ids.columns]
    if ends[0] != ends[1] and any(layer_of(n) == e for n, e in zip(named, ends[::-1], strict=True)):
        sides.reverse()
    layers: dict[str, Vocabulary] = {}
    codes: list[np.ndarray] = []
    for layer, side in zip(ends, sides, strict=True):
        own, positions, _ = Vocabulary.encode(side, fold_queries and layer == "queries")
        if layer in layers:
            own, earlier, later = layers[layer].union(own)
            codes[0], positions = np.append(earlier, -1)[codes[0]], np.append(later, -1)[positions]
        layers[layer] = own
        codes.append(positions)
    if "weight" not in table:
        return Pairs(layers, codes[0], codes[1], False)
    weights = pd.to_numeric(table["weight"], errors="coerce").to_numpy(float, na_value=np.nan)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"The weights of {name} must be finite numbers of at least 0.")
    return Pairs(layers, codes[0], codes[1], weights)
