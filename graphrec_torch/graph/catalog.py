"""A catalogue as edge sets, which updating, forgetting and saving then treat like any others.

item_attribute     to nodes such as "brand=Acme"
item_title         to each title
item_description   to each description
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from graphrec_torch.data.catalog import DESCRIPTION, TITLE, CatalogLike, as_catalog
from graphrec_torch.graph.further_edges import EdgeKey, name_and_ends
from graphrec_torch.graph.graph import Graph
from graphrec_torch.graph.vocabulary import Vocabulary

CATALOG_EDGES = ("item_attribute", "item_title", "item_description")


def catalog_edges(catalog: CatalogLike | None) -> dict[EdgeKey, pd.DataFrame]:
    """The tables that `Graph.with_edges` takes."""
    if catalog is None:
        return {}
    rows = as_catalog(catalog)
    kinds = rows["attribute"].where(rows["attribute"].isin([TITLE, DESCRIPTION]), "attribute")
    nodes = rows["value"].mask(kinds == "attribute", rows["attribute"] + "=" + rows["value"])
    pairs = pd.DataFrame({"item_id": rows["item_id"], "node": nodes})
    return {f"item_{kind}": own for kind, own in pairs.groupby(kinds)}


def has_catalog(graph: Graph) -> bool:
    return any(name in graph.parts.edge_sets for name in CATALOG_EDGES)


def warn_if_unmatched(graph: Graph) -> None:
    """A catalogue whose ids are spelt unlike the log's only adds items without clicks."""
    described = [graph.edge_sets[n].indices()[0] for n in CATALOG_EDGES if n in graph.edge_sets]
    if not (described and len(clicked := graph.user_item.indices()[1])):
        return
    items, clicks = torch.cat(described), clicked.bincount(minlength=len(graph.ids("items")))
    if len(items) and not clicks[items].any():
        ours, theirs = (graph.ids("items")[int(each[0])].as_py() for each in (items, clicked))
        warnings.warn(
            f"The catalog matches none of the log's item ids: it has {ours!r}, and the log has "
            f"{theirs!r}. Check its id column, and that both spell the ids alike.",
            stacklevel=4,
        )


def with_catalog(graph: Graph, catalog: CatalogLike) -> Graph:
    """The graph in which the catalogue's items have its rows, and other items keep their own."""
    new = catalog_edges(catalog)
    described = Vocabulary.encode(pd.concat(new.values())["item_id"])[0]
    tables = dict(new)
    for (_, name, _), old in graph.further_edges().items():
        if name in CATALOG_EDGES:
            kept = old[described.find(old["from"]) < 0].astype({"from": object})
            kept = kept.set_axis(["item_id", "node", "weight"], axis=1)
            added = [new[name].assign(weight=1.0)] if name in new else []
            tables[name] = pd.concat([kept, *added])
    return without_catalog(graph).with_edges(
        {n: table for n, table in tables.items() if len(table)}
    )


def without_catalog(graph: Graph) -> Graph:
    """The catalogue's nodes go too, so that a replaced title is in no saved file."""
    parts = graph.parts
    edge_sets = {name: e for name, e in parts.edge_sets.items() if name not in CATALOG_EDGES}
    ends = {name: pair for name, pair in parts.ends.items() if name not in CATALOG_EDGES}
    gone = {name_and_ends(name)[1][1] for name in CATALOG_EDGES}.difference(*ends.values())
    layers = {layer: ids for layer, ids in parts.layers.items() if layer not in gone}
    return Graph.of_parts(replace(parts, layers=layers, edge_sets=edge_sets, ends=ends))


def titles_of(graph: Graph) -> pd.Series | None:
    """Each item's title, by id."""
    if (edges := graph.edge_sets.get("item_title")) is None:
        return None
    items, titles = edges.indices().cpu().numpy()
    items, firsts = np.unique(items, return_index=True)
    return pd.Series(graph.titles[titles[firsts]], graph.items[items], name=TITLE)
