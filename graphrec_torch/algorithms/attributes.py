from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import pandas as pd
import pyarrow as pa

from graphrec_torch.errors import InputError, check_number
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.pieces import words
from graphrec_torch.formula.ranges import Space
from graphrec_torch.graph.catalog import has_catalog
from graphrec_torch.graph.edges import from_pairs
from graphrec_torch.graph.vocabulary import Vocabulary
from graphrec_torch.operators import Diagonal, Operator, Sparse


@dataclass(frozen=True)
class Attributes(Algorithm):
    """Items to their attributes to items: x Di⁻¹ A Da^-rarity Aᵀ (1 + clicks)^popularity.

    A is the catalogue's items × attributes matrix, and Di and Da are its degrees. By default both
    hops are normalised and clicks play no part, so a new item has the chances of an old one.
    Where the catalogue has nothing but text, its words are the attributes.
    """

    name = "attributes"
    differentiable = ("rarity", "popularity")
    space: ClassVar[Space] = {"rarity": (0.3, 1.5), "popularity": (0, 1)}

    rarity: float = 1.0
    popularity: float = 0.0

    def __post_init__(self) -> None:
        check_number("rarity", self.rarity, 0, 4)
        check_number("popularity", self.popularity, -2, 2)

    def formula(self, hops: Hops) -> Operator:
        has = attributes_of(hops).hop
        clicks = Diagonal(1 + hops.user_item.counts(incoming=True).to(hops.like))
        return (
            has.normalized() @ has.T.degree(-self.rarity) @ has.T @ clicks.degree(self.popularity)
        )

    def cost(self, hops: Hops) -> float:
        return 2 * attributes_of(hops).hop.edges.count if has_catalog(hops.graph) else 0


class Described(NamedTuple):
    hop: Sparse  # from items to attributes
    names: pa.Array


def attributes_of(hops: Hops) -> Described:
    graph = hops.graph
    if not has_catalog(graph):
        raise InputError(
            "This algorithm walks through the items' attributes, and there is no catalog. Give one "
            "as data.catalog=FILE, or as fit(log, catalog=items)."
        )
    if "item_attribute" in graph.edge_sets:
        return Described(hops.item_attribute, graph.ids("attributes"))
    if Described not in hops.memo:
        hops.memo[Described] = _words(hops)
    return hops.memo[Described]


def _words(hops: Hops) -> Described:
    graph, found = hops.graph, []
    for name, layer in (("item_title", "titles"), ("item_description", "descriptions")):
        if name in graph.edge_sets:
            items, texts = graph.edge_sets[name].indices().cpu().numpy()
            own = [words(str(text)) for text in graph.ids(layer).take(texts).to_pylist()]
            found.append(pd.Series(own, items, object).explode().dropna())
    pairs = pd.concat(found)
    names, columns, _ = Vocabulary.encode([f"word={word}" for word in pairs])
    shape = hops.user_item.shape[1], len(names)
    edges, _ = from_pairs(pairs.index.to_numpy(), columns, False, shape, graph.dtype)
    return Described(Sparse.of_graph(edges.to(graph.device)), names.array)
