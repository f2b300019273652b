"""The items × items edges of what is clicked after what."""

from itertools import pairwise

import numpy as np
import torch

from graphrec_torch.engine.memory import format_size
from graphrec_torch.errors import InputError
from graphrec_torch.formula.hops import Hops
from graphrec_torch.graph.edges import check_limit
from graphrec_torch.kernels.cpu.sequences import transitions_into
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Sparse
from graphrec_torch.threads import in_threads, thread_count

REACH = 20  # steps
EDGE_BYTES = 64  # one edge, while its matrix is being built and laid out


def following(hops: Hops, gap: float, length: float, back: float) -> Sparse:
    """C + back Cᵀ, as `Transitions` defines it. The last one made is kept, for the next trial."""
    kept = hops.memo.get(following)
    if kept is None or kept[0] != (gap, length, back):
        kept = hops.memo[following] = (gap, length, back), _built(hops, gap, length, back)
    return kept[1]


def pair_count(hops: Hops) -> float:
    """The pairs of clicks that C sums over."""
    if pair_count not in hops.memo:
        indptr, _, users, *_ = hops.timeline.steps
        last = np.minimum(np.arange(len(users)) + REACH + 1, np.searchsorted(users, users, "right"))
        hops.memo[pair_count] = float(np.diff(indptr).astype(float) @ (indptr[last] - indptr[1:]))
    return hops.memo[pair_count]


def _built(hops: Hops, gap: float, length: float, back: float) -> Sparse:
    steps, items = hops.timeline.steps, hops.user_item.shape[1]
    by_gap = np.arange(1.0, REACH + 1) ** -gap
    by_user = hops.timeline.sequences.lengths().cpu().numpy().clip(min=1) ** -float(length)
    shares = np.linspace(0, len(steps.items), 4 * thread_count() + 1)[1:-1]
    bounds = np.unique([0, *np.searchsorted(steps.item_indptr, shares), items]).tolist()

    def fill(indptr: np.ndarray, sources: np.ndarray, weights: np.ndarray) -> None:
        def some(span: tuple[int, int]) -> None:
            scratch = np.zeros(items), np.empty(items + 1, np.int32)
            columns = indptr[span[0] : span[1] + 1], sources, weights
            transitions_into(steps, span[0], by_gap, by_user, float(back), *scratch, *columns)

        in_threads(some, list(pairwise(bounds)))

    indptr, key = np.zeros(items + 1, np.int64), (following, "columns", back > 0)
    if key not in hops.memo:  # which entries there are does not depend on their weights
        fill(indptr, np.empty(0, np.int32), np.empty(0))
        hops.memo[key] = indptr.cumsum()
    indptr = hops.memo[key]
    _check_size(hops, int(indptr[-1]))
    sources, weights = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
    if len(sources):
        fill(indptr, sources, weights)
    by_target = Csr(torch.from_numpy(indptr).int(), torch.from_numpy(sources), None, items)
    by_source, entries = by_target.to(hops.like.device).transposed()  # which sorts each row
    values = torch.from_numpy(weights).to(hops.like).index_select(0, entries)
    return Sparse.from_rows(by_source.with_values(values), hops.like)


def _check_size(hops: Hops, edges: int) -> None:
    check_limit(edges, "transitions")
    if (needed := edges * EDGE_BYTES) > (budget := hops.settings.budget(hops.like.device)):
        raise InputError(
            f"The log's {edges:,} transitions need {format_size(needed)}, and the budget is "
            f"{format_size(budget)}. Allow more with memory=, or use algo=recent."
        )
