"""An operator cut to each input's best targets, as a sparse matrix."""

import hashlib
import json
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from graphrec_torch.engine import Engine
from graphrec_torch.engine.memory import format_size
from graphrec_torch.errors import InputError
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.graph.edges import check_limit
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Operator, Sparse

PAIR_BYTES = 64  # a pair, while its matrix is being built
MOST_KEPT = 4  # matrices, since a search builds one in every trial
_PARTS = "indptr", "indices", "values"


class Kept(NamedTuple):
    """A matrix that an algorithm has built for one `use`."""

    algorithm: Algorithm
    use: str
    matrix: Sparse


def kept(algorithm: Algorithm, use: str, hops: Hops, build: Callable[[], Csr]) -> Sparse:
    """The matrix from an earlier call or from a saved model, or else the one that is built."""
    earlier: list[Kept] = hops.memo.get(Kept, [])
    for one in earlier:
        if one.use == use and (one.algorithm is algorithm or one.algorithm == algorithm):
            return one.matrix
    rows = _stored(hops, _key(algorithm, use)) if hops.stored else None
    matrix = Sparse.from_rows(build() if rows is None else rows, hops.like)
    hops.memo[Kept] = [*earlier, Kept(algorithm, use, matrix)][-MOST_KEPT:]
    return matrix


def kept_arrays(hops: Hops) -> dict[str, Tensor]:
    """What a saved model holds of them."""
    arrays = {}
    for algorithm, use, matrix in hops.memo.get(Kept, []):
        rows = matrix.rows()
        parts = rows.indptr, rows.indices, rows.weights()
        arrays |= {f"{_key(algorithm, use)}.{n}": a for n, a in zip(_PARTS, parts, strict=True)}
    return arrays


def _key(algorithm: Algorithm, use: str) -> str:
    config = json.dumps(algorithm.config(), sort_keys=True, default=str)
    return f"nearest/{use}/{hashlib.sha256(config.encode()).hexdigest()[:16]}"


def _stored(hops: Hops, key: str) -> Csr | None:
    """Kernels trust the indices, so arrays that are not sound are built again."""
    if any(f"{key}.{name}" not in hops.stored for name in _PARTS):
        return None
    indptr, indices, values = (hops.stored[f"{key}.{name}"] for name in _PARTS)
    rows = Csr(indptr, indices, values, hops.user_item.shape[1])
    return rows.with_values(values.to(hops.like)).to(hops.like.device) if rows.is_sound() else None


def nearest(operator: Operator, hops: Hops, n: int | None, own: Csr, key: str) -> Csr:
    """Each input's n best positive targets other than its `own`, with ties as in any list.

    `key` is the parameter that sets n, for the message if there are too many.
    """
    inputs, items = operator.shape
    each = Csr.one_hot(torch.arange(inputs, device=operator.device), inputs)
    engine = Engine(operator, hops.user_item.counts(incoming=True), hops.settings)
    found, pairs = [(each.indptr[:1], each.indices[:0], hops.like.new_zeros(0))], 0
    for first, targets, scores in engine.top_k(each, n or max(items, 1), own):
        found.append(_by_column(targets.to(operator.device), scores.to(operator.device)))
        if (pairs := pairs + len(found[-1][1])) * PAIR_BYTES > engine.budget:
            needed = pairs * PAIR_BYTES * inputs / (first + len(targets))
            raise InputError(
                f"The related items would need about {format_size(needed)}, and the budget is "
                f"{format_size(engine.budget)}. Set {key}, or a smaller one."
            )
    check_limit(pairs, "related pairs")
    lengths, columns, values = map(torch.cat, zip(*found, strict=True))
    return Csr(lengths.cumsum(0, dtype=torch.int32), columns, values.to(hops.like), items)


def _by_column(targets: Tensor, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The lists' lengths, and their items and scores with each list in the order of its items."""
    keys = torch.stack([scores.view(torch.int32), targets], -1).view(torch.int64)[..., 0]
    if keys.is_cuda:
        keys = keys.sort().values
        listed = keys[keys >= 0]
    else:  # NumPy sorts short rows with vector instructions, ten times as fast
        (ordered := keys.numpy()).sort()
        listed = torch.from_numpy(ordered[ordered >= 0] if ordered.min() < 0 else ordered.ravel())
    return (
        (targets >= 0).sum(1, dtype=torch.int32),
        (listed >> 32).int(),
        listed.int().view(torch.float32),
    )
