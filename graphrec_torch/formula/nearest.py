"""An operator cut to each input's best targets, as a sparse matrix."""

import hashlib
import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.engine import Engine
from graphrec_torch.engine.memory import format_size
from graphrec_torch.engine.program import INPUT, Step
from graphrec_torch.errors import InputError
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.graph.edges import check_limit
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Diagonal, Operator, Sparse
from graphrec_torch.threads import in_threads

PAIR_BYTES = 64  # a pair, while its matrix is being built
FEW_EDGES = 8192  # that the walk from one input takes, on average
SORTED_AT_ONCE = 1 << 17  # pairs, which stay in the cache
REACHED_SHARE = 0.25  # of a user's walk, that one from a single item is taken to cost
MOST_KEPT = 4  # matrices, since a search builds one in every trial
_PARTS = "indptr", "indices", "values"


class Kept(NamedTuple):
    """A matrix that an algorithm has built for one `use`."""

    algorithm: Algorithm
    use: str
    matrix: Sparse


def kept(
    algorithm: Algorithm, use: str, hops: Hops, inputs: int, build: Callable[[], Csr]
) -> Sparse:
    """The inputs × items matrix from an earlier call or a saved model, or else a new one."""
    earlier: list[Kept] = hops.memo.get(Kept, [])
    for one in earlier:
        if one.use == use and (one.algorithm is algorithm or one.algorithm == algorithm):
            return one.matrix
    rows = _stored(hops, _key(algorithm, use), inputs) if hops.stored else None
    matrix = Sparse.from_rows(build() if rows is None else rows, hops.like)
    hops.memo[Kept] = [*earlier, Kept(algorithm, use, matrix)][-MOST_KEPT:]
    return matrix


def kept_arrays(hops: Hops) -> dict[str, Tensor]:
    """What a saved model holds of them."""
    arrays: dict[str, Tensor] = {}
    for algorithm, use, matrix in hops.memo.get(Kept, []):
        rows = matrix.rows()
        parts = rows.indptr, rows.indices, rows.weights()
        arrays |= {f"{_key(algorithm, use)}.{n}": a for n, a in zip(_PARTS, parts, strict=True)}
    return arrays


def _key(algorithm: Algorithm, use: str) -> str:
    config = json.dumps(algorithm.config(), sort_keys=True, default=str)
    return f"nearest/{use}/{hashlib.sha256(config.encode()).hexdigest()[:16]}"


def _stored(hops: Hops, key: str, inputs: int) -> Csr | None:
    """Kernels trust the indices, so arrays that are not sound are built again."""
    if any(f"{key}.{name}" not in hops.stored for name in _PARTS):
        return None
    indptr, indices, values = (hops.stored[f"{key}.{name}"] for name in _PARTS)
    rows = Csr(indptr, indices, values, hops.user_item.shape[1])
    if not (rows.is_sound() and len(rows) == inputs):
        return None
    return rows.with_values(values.to(hops.like)).to(hops.like.device)


def nearest(operator: Operator, hops: Hops, n: int | None, own: Csr, key: str) -> Csr:
    """Each input's n best positive targets other than its `own`, with ties as in any list.

    `key` is the parameter that sets n, for the message if there are too many.
    """
    inputs, items = operator.shape
    each = Csr.one_hot(torch.arange(inputs, device=operator.device), inputs)
    engine = Engine(operator, hops.user_item.counts(incoming=True), hops.settings)
    engine, each = _after_first_hop(engine) or (engine, each)
    found, pairs = [(np.zeros(1, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))], 0
    for first, targets, scores in engine.top_k(each, n or max(items, 1), own):
        count = targets.numel() // SORTED_AT_ONCE + 1
        parts = (np.array_split(part.cpu().numpy(), count) for part in (targets, scores))
        found += in_threads(_by_column, list(zip(*parts, strict=True)))
        if (pairs := sum(len(columns) for _, columns, _ in found)) * PAIR_BYTES > engine.budget:
            needed = pairs * PAIR_BYTES * inputs / (first + len(targets))
            raise InputError(
                f"The related items would need about {format_size(needed)}, and the budget is "
                f"{format_size(engine.budget)}. Set {key}, or a smaller one."
            )
    check_limit(pairs, "related pairs")
    lengths, columns, values = (
        torch.from_numpy(np.concatenate(part)) for part in zip(*found, strict=True)
    )
    rows = Csr(lengths.cumsum(0, dtype=torch.int32), columns, values.to(hops.like.dtype), items)
    return rows.to(operator.device)


def _after_first_hop(engine: Engine) -> tuple[Engine, Csr] | None:
    """For two hops that reach little: the second one's engine, and the first one's rows.

    Single inputs share few of their edges, so a CPU is quicker with one at a time than with panels.
    """
    if engine.program is None or engine.operator.device.type != "cpu":
        return None
    match engine.program.steps:
        case [Step(matrix=Sparse() as there) as first, Step(matrix=Sparse() as back) as second]:
            edges = there.counts(incoming=True).double() @ back.counts().double()
            in_a_row = first.target == second.source and INPUT not in (first.target, second.target)
            if in_a_row and edges <= FEW_EDGES * first.height:
                rows = there.rows()
                values = first.scale[rows.row_indices()] * rows.weights().detach().float()
                rest = Diagonal(second.scale) @ back @ Diagonal(engine.program.scale)
                return Engine(rest, engine.popularity, engine.settings), rows.with_values(values)
    return None


def _by_column(lists: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lists' lengths, and their items and scores with each list in the order of its items."""
    targets, scores = lists
    keys = targets.astype(np.int64) << 32 | scores.view(np.uint32)
    keys.sort()
    keys = keys[is_listed := keys >= 0]
    lengths = is_listed.sum(1, dtype=np.int32)
    return lengths, (keys >> 32).astype(np.int32), keys.astype(np.uint32).view(np.float32)
