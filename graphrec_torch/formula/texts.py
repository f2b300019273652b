"""The hops from pieces of text to the queries and the catalogue entries that hold them."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np
import pyarrow.compute as pc

from graphrec_torch.formula.histories import Visits
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.pieces import Pieces
from graphrec_torch.formula.query_clicks import query_clicks
from graphrec_torch.graph.graph import Graph
from graphrec_torch.graph.vocabulary import TEXT
from graphrec_torch.operators import Sparse

# Each layer of text, and the edge set that joins it to the items.
TEXT_LAYERS = {
    "queries": "query_item",
    "titles": "item_title",
    "descriptions": "item_description",
    "attributes": "item_attribute",
}


class Texts:
    """`holders[layer]` hops from pieces to the nodes of that layer that have them."""

    def __init__(self, hops: Hops):
        self.hops, graph = hops, hops.graph
        layers = [layer for layer, edges in TEXT_LAYERS.items() if edges in graph.edge_sets]
        texts = [texts_of(graph, layer) for layer in layers]
        self.pieces = Pieces([text for own in texts for text in own])
        bounds = list(pairwise(accumulate(map(len, texts), initial=0)))
        spans = self.pieces.of_texts.to(graph.device).spans(bounds) if layers else []
        self.holders = {
            layer: Sparse.from_rows(rows, hops.like).T
            for layer, rows in zip(layers, spans, strict=True)
        }

    @classmethod
    def of(cls, hops: Hops) -> "Texts":
        if cls not in hops.memo:
            hops.memo[cls] = cls(hops)
        return hops.memo[cls]

    def queries_like(self, text: str) -> Visits:
        """Known queries, with weights that sum to 1, to stand in for one that is not.

        Each piece's share goes to the queries that hold it, in proportion to their clicks.
        """
        own = self.pieces.shares([text]).indices.long().to(self.hops.like.device)
        held = self.holders["queries"].rows().take(own)
        pieces, queries = held.row_indices().cpu().numpy(), held.indices.cpu().numpy()
        weights = self._clicks[queries]
        pieces, queries, weights = (part[weights > 0] for part in (pieces, queries, weights))
        weights /= np.bincount(pieces, weights)[pieces]
        return Visits(queries.astype(np.int64), weights / (weights.sum() or 1))

    @cached_property
    def _clicks(self) -> np.ndarray:
        clicks = query_clicks(self.hops)
        return (clicks @ clicks.anchor.new_ones(clicks.shape[1])).double().cpu().numpy()


def texts_of(graph: Graph, layer: str) -> Sequence[str]:
    """What each node says. Queries or attributes that are all numbers are ids, and say nothing."""
    texts = graph.ids(layer).cast(TEXT)
    if layer == "attributes":
        texts = pc.replace_substring_regex(texts, r"^[^=]*=(\d+$)?", "")
    if layer in ("queries", "attributes") and pc.all(pc.utf8_is_digit(texts)).as_py():
        return [""] * len(texts)
    return texts.to_pylist()
