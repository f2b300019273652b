"""Whether a bound on the last hop pays, found by counting the edges that a few users walk."""

from collections.abc import Callable

import numpy as np

from graphrec_torch.kernels.cpu.walk import PUSH_COST

# The hubs that every panel pulls may have so many edges, relative to those of a whole hop.
HUB_SHARES = (1 / 256, 1 / 64, 1 / 16)
EDGE_COST = 3  # of an edge in a bounded hop, with its share of the scans, relative to a whole one's


def best_ratio(
    caps: np.ndarray, degrees: np.ndarray, work: Callable[[float], tuple[float, float]]
) -> float | None:
    """The `Bound.ratio` with the least work, or None if a whole hop is better.

    `work` counts the edges that a panel walks under a ratio, and those of its whole hop.
    """
    order = np.argsort(-caps)
    if not (highest := 2 * float(caps[order[0]])):
        return None
    costs, pulled = {}, degrees[order].cumsum()
    costs[highest], whole = work(highest)  # no item is a hub
    whole = min(whole, pulled[-1] / PUSH_COST)
    for count in pulled.searchsorted(whole * np.array(HUB_SHARES)):
        if (ratio := 1.001 * float(caps[order[count]])) and ratio not in costs:
            costs[ratio] = work(ratio)[0]
    best = min(costs, key=costs.__getitem__)
    return best if EDGE_COST * costs[best] < whole else None
