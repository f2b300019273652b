"""The ideal low-pass filter of P = AᵀA, where A = Du^-½ R Di^-½.

Each connected component is filtered as if it were the whole graph. With one `rank` shared among
them, rows that a user has no path to would take eigenvectors from that user.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.engine.memory import format_size
from graphrec_torch.errors import InputError
from graphrec_torch.formula.columns import applied
from graphrec_torch.formula.components import Components, components
from graphrec_torch.formula.eigensolver import blocks_at_once, eigenpairs, working_width
from graphrec_torch.formula.hops import Hops
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Diagonal, Identity, LowRank, Operator, Sparse, Sum

# Eigenvalues are equal, as far as float32 can tell, within TIED_SHARE of their size plus TIED.
TIED, TIED_SHARE = 2e-6, 1e-4
ENTRY_BYTES = 48  # an entry of a sparse matrix, while that is being built
# Estimates of the eigensolver's work over all its rounds.
HOPS_PER_VECTOR = 80  # the filters apply P some 40 times, at two hops each
DENSE_PRODUCTS = 10  # of side × rank × rank, to orthogonalise and rotate the vectors
DENSE_SPEEDUP = 2  # of a multiply-add in a dense product, over one in a hop
_SAVED = "spectrum.values", "spectrum.vectors", "spectrum.spare"


class Spectrum(NamedTuple):
    """The leading eigenpairs of every component of side 2 or more, padded with zeros.

    `values[c]` holds component c's eigenvalues in falling order, and one more than it has vectors.
    Components share no item, so their vectors share columns: `vectors[i, j]` is item i's entry in
    the j-th eigenvector of its own component. `spare` has the solver's further vectors, which have
    not converged, and serve only to start from after an update.
    """

    values: Tensor
    vectors: Tensor
    spare: Tensor
    components: Components

    def kept(self, rank: int) -> Tensor:
        """How many vectors each component's projection has.

        Those that tie with the first one past `rank` are left out, since their order is arbitrary.
        A component whose side is at most `rank` needs none.
        """
        values = self.values[: int((self.components.sides > rank).sum()), : rank + 1]
        counts = (values > values[:, -1:] * (1 + TIED_SHARE) + TIED).sum(1)
        return F.pad(counts, (0, len(self.components.sides) - len(counts)))


def low_pass(hops: Hops, rank: int) -> Operator:
    """V Vᵀ, the projection on the `rank` leading eigenvectors of each component.

    A component whose side is at most `rank` has nothing above the cut-off, and passes unchanged.
    """
    terms = list(_low_pass_terms(spectrum(hops, rank), rank)) if rank else []
    return Sum(*terms) if terms else Identity(hops.user_item.shape[1], hops.like, 0)


def spectrum(hops: Hops, rank: int) -> Spectrum:
    """Enough eigenpairs for every rank up to `rank`. The largest so far is kept in `hops`."""
    rank = _useful_rank(components(hops), rank)
    if Spectrum not in hops.memo and (stored := _stored(hops)):
        hops.memo[Spectrum] = stored
    if Spectrum not in hops.memo or hops.memo[Spectrum].vectors.shape[1] < rank:
        needed, budget = memory_needed(hops, rank), hops.settings.budget(hops.like.device)
        if needed > budget:
            raise InputError(
                f"{rank} eigenvectors need {format_size(needed)} of working memory, and the budget "
                f"is {format_size(budget)}. Set a smaller rank, or allow more with memory=."
            )
        with torch.no_grad(), torch.autocast(hops.like.device.type, enabled=False):
            hops.memo[Spectrum], hops.start = _decompose(hops, rank), None
    return hops.memo[Spectrum]


def spectrum_arrays(hops: Hops) -> dict[str, Tensor]:
    """What a saved model holds of it."""
    found = hops.memo.get(Spectrum)
    return {} if found is None else dict(zip(_SAVED, found[:3], strict=True))


def _stored(hops: Hops) -> Spectrum | None:
    """Arrays that do not fit the graph are computed again."""
    if any(name not in hops.stored or hops.stored[name].ndim != 2 for name in _SAVED):
        return None
    (values, vectors, spare), parts = (hops.stored[name] for name in _SAVED), components(hops)
    if values.shape != ((parts.sides > 1).sum(), vectors.shape[1] + 1):
        return None
    if not len(vectors) == len(spare) == hops.user_item.shape[1]:
        return None
    if not all(array.sum().isfinite() for array in (values, vectors, spare)):
        return None
    values = values.to(hops.like.device, torch.float32)
    return Spectrum(values, vectors.to(hops.like), spare.to(hops.like), parts)


def memory_needed(hops: Hops, rank: int) -> int:
    """The bytes in use while `rank` eigenvectors are being found and made into a filter."""
    parts, size = components(hops), hops.like.element_size()
    if not (rank := _useful_rank(parts, rank)):
        return 0
    solver = 0
    for run, side in _batches(parts):
        width = working_width(side, rank)
        nodes = max(len(parts.users.nodes(run)), len(parts.items.nodes(run)))
        numbers = 5 * len(run) * side * width + min(width, 256) * nodes  # the vectors, and a panel
        solver = max(solver, numbers * (8 if width == side else size))
    subgraph = hops.user_item.edges.count if len(parts.sides) > 1 else 0
    sparse_factor = rank * int(parts.items.counts[parts.sides > rank][1:].sum())
    vectors = 4 * size * hops.user_item.shape[1] * rank  # with the spare ones, and two copies
    return vectors + max(solver + ENTRY_BYTES * subgraph, ENTRY_BYTES * sparse_factor)


def decomposition_cost(hops: Hops, rank: int) -> float:
    """The multiply-adds that finding `rank` eigenvectors takes."""
    side, edges = min(hops.user_item.shape), hops.graph.user_item._nnz()
    return rank * (HOPS_PER_VECTOR * edges + DENSE_PRODUCTS * side * rank)


def low_pass_cost(hops: Hops, rank: int) -> float:
    """The multiply-adds that `low_pass` takes for one user, counted at the speed of a hop's."""
    return rank * hops.user_item.shape[1] / DENSE_SPEEDUP


def _useful_rank(parts: Components, rank: int) -> int:
    """From a rank of its side on, a component passes unchanged."""
    return min(rank, int(parts.sides.max(initial=1)) - 1)


def _batches(parts: Components) -> Iterator[tuple[range, int]]:
    """Runs of components that are decomposed together, and the side that they share."""
    more_users = parts.users.counts > parts.items.counts
    kinds = np.stack([-parts.sides, more_users])[:, parts.sides > 1]
    _, firsts, counts = np.unique(kinds, return_index=True, return_counts=True, axis=1)
    for first, stop in zip(firsts, firsts + counts, strict=True):
        side = int(parts.sides[first])
        for start in range(first, stop, step := blocks_at_once(side)):
            yield range(start, min(start + step, stop)), side


def _decompose(hops: Hops, rank: int) -> Spectrum:
    parts, clicks = components(hops), hops.user_item
    values = hops.like.new_zeros(int((parts.sides > 1).sum()), rank + 1, dtype=torch.float32)
    side = int(parts.sides.max(initial=0))
    width = width if (width := working_width(side, rank)) < side else rank
    vectors = hops.like.new_zeros(clicks.shape[1], width)
    for run, side in _batches(parts) if rank else ():
        items, count = parts.items.nodes(run), min(rank, side - 1)
        labels = parts.items.labels[items] - run.start
        start = None if hops.start is None else hops.start[items]
        own_values, own_vectors = _of_batch(parts.subgraph(clicks, run), labels, side, count, start)
        values[run.start : run.stop, : count + 1] = own_values
        vectors[items, : own_vectors.shape[1]] = own_vectors.to(vectors.dtype)
    return Spectrum(values, vectors[:, :rank], vectors[:, rank:], parts)


def _of_batch(
    clicks: Sparse, labels: Tensor, side: int, rank: int, start: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The eigenpairs of components of one side. `labels` holds each item's component."""
    users, items = clicks.shape
    half = clicks.degree(-0.5) @ clicks @ clicks.T.degree(-0.5)
    # AAᵀ has the same eigenvalues, so work on the side with fewer nodes.
    square = half @ half.T if users <= items else half.T @ half
    if start is not None and users <= items and working_width(side, rank) < side:
        start = F.normalize(applied(half.T, start), dim=0)
    values, vectors = eigenpairs(square, side, rank, start)
    # Ending with a hop gives items of the same users the same bits, so that their scores tie.
    vectors = applied(half if users <= items else square, vectors)
    membership = Sparse.from_rows(Csr.one_hot(labels, len(values)), clicks.anchor)
    norms = applied(membership, vectors.square()).sqrt().clamp(min=1e-12)
    return values.clamp(min=0), vectors.div_(norms[labels])


def _low_pass_terms(found: Spectrum, rank: int) -> Iterator[Operator]:
    """A dense projection for the largest component, a sparse one for others, and a diagonal."""
    vectors, labels, kept = found.vectors, found.components.items.labels, found.kept(rank)
    if kept[:1].any():
        largest = vectors[:, : int(kept[0])] * (labels == 0)[:, None]
        yield LowRank(largest, largest)
        kept[0] = 0
    if kept.any():
        lengths = kept[labels]
        items = torch.repeat_interleave(lengths)
        own = torch.arange(len(items), device=items.device) - (lengths.cumsum(0) - lengths)[items]
        columns = (kept.cumsum(0) - kept)[labels[items]] + own
        rows = Csr.from_sorted(items, columns, vectors[items, own], len(labels), int(kept.sum()))
        others = Sparse.from_rows(rows, vectors)
        yield others @ others.T
    sides = labels.new_tensor(found.components.sides)[labels]
    if (unchanged := (sides > 0) & (sides <= rank)).any():
        yield Diagonal(unchanged.to(vectors.dtype))
