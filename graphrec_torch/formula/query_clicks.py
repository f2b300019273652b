"""How often each query led to each item, which the graph's edges of weight 1 do not say."""

import numpy as np

from graphrec_torch.formula.hops import Hops
from graphrec_torch.graph.edges import from_pairs
from graphrec_torch.graph.events import counted
from graphrec_torch.operators import Sparse


def click_counts(hops: Hops) -> Sparse:
    """Each query-item edge with its number of rows."""
    if click_counts not in hops.memo:
        hops.memo[click_counts] = summed(hops, None)
    return hops.memo[click_counts]


def query_clicks(hops: Hops) -> Sparse:
    """The same, but a row that has a weight counts as so many clicks."""
    return hops.query_item if "weight" in hops.graph.events.column_names else click_counts(hops)


def summed(hops: Hops, amounts: np.ndarray | None) -> Sparse:
    """The query-item edges, each with the sum of its events' `amounts`, or their number."""
    shape, events = hops.query_item.shape, hops.graph.events
    counts = counted(events, clicks=True)[0]
    queries, items = (events[layer].to_numpy()[counts] for layer in ("queries", "items"))
    weights = True if amounts is None else amounts[counts]
    edges, _ = from_pairs(queries, items, weights, shape, hops.like.dtype)
    return Sparse.of_graph(edges.to(hops.like.device))
