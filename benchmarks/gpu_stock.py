"""The stock PyTorch forms, each followed by `topk`. They run on any device."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse as sp
import torch
from problems import Walk
from timing import Stage
from torch import Tensor

DENSE_LIMIT = 1 << 31  # entries of a dense matrix


def _moved(matrix: sp.spmatrix, device: torch.device, layout: str) -> Tensor:
    csr = sp.csr_matrix(matrix).sorted_indices()
    parts = (torch.from_numpy(part).to(device) for part in (csr.indptr, csr.indices, csr.data))
    moved = torch.sparse_csr_tensor(*parts, csr.shape, check_invariants=False)
    return (
        moved if layout == "csr" else moved.to_sparse_coo() if layout == "coo" else moved.to_dense()
    )


def _staged(
    walk: Walk,
    k: int,
    device: torch.device,
    size: int,
    begin: Callable[[], Callable[[Tensor], Tensor]],
) -> Stage:
    def stage(users: np.ndarray) -> Callable[[], list[tuple[Tensor, Tensor]]]:
        blocks = [
            (
                _moved(walk.profiles[part], device, "csr"),
                _moved(walk.seen[part], device, "coo").indices(),
            )
            for part in np.split(users, range(size, len(users), size))
        ]

        def run() -> list[tuple[Tensor, Tensor]]:
            scores_of, best = begin(), []
            for profiles, (owner, item) in blocks:
                scores = scores_of(profiles).contiguous()
                scores[owner, item] = 0
                values, items = scores.topk(min(k, scores.shape[1]))
                best.append((items, values.relu()))
            return best

        return run

    return stage


def _on_columns(walk: Walk, device: torch.device, layout: str) -> Callable[[Tensor], Tensor]:
    backward = [_moved(matrix.T, device, layout) for matrix in walk.matrices]
    return lambda x: walk.scores(x.to_dense().T.contiguous(), lambda y, n: backward[n] @ y).T


def dense_blocks(walk: Walk, k: int, device: torch.device, layout: str, size: int) -> Stage:
    scores_of = _on_columns(walk, device, layout)
    return _staged(walk, k, device, size, lambda: scores_of)


def sparse_products(walk: Walk, k: int, device: torch.device, size: int) -> Stage:
    matrices = [_moved(matrix, device, "coo") for matrix in walk.matrices]

    def scores_of(x: Tensor) -> Tensor:
        return walk.scores(
            x.to_sparse_coo(), lambda y, n: torch.sparse.mm(y, matrices[n])
        ).to_dense()

    return _staged(walk, k, device, size, lambda: scores_of)


def dense_operator(walk: Walk, k: int, device: torch.device, size: int) -> Stage:
    scores_of, inputs = _on_columns(walk, device, "csr"), walk.profiles.shape[1]
    identity = sp.identity(inputs, np.float32, "csr")
    strips = [
        _moved(identity[first : first + size], device, "csr") for first in range(0, inputs, size)
    ]

    def begin() -> Callable[[Tensor], Tensor]:
        operator = torch.cat([scores_of(strip) for strip in strips])
        return lambda x: x @ operator

    return _staged(walk, k, device, size, begin)


def forms(walk: Walk) -> dict[str, dict[str, Callable[[Walk, int, torch.device], Stage]]]:
    """Each form whose matrices fit, with the block sizes to choose its best from."""
    sizes = [n for n in (256, 1024, 4096) if n * max(walk.seen.shape) <= DENSE_LIMIT] or [64]
    found = {"CSR": partial(dense_blocks, layout="csr"), "COO": partial(dense_blocks, layout="coo")}
    found["sparse × sparse"] = partial(sparse_products)
    if walk.profiles.shape[1] * walk.seen.shape[1] <= DENSE_LIMIT:
        found["dense operator"] = partial(dense_operator)
    if all(matrix.shape[0] * matrix.shape[1] <= DENSE_LIMIT for matrix in walk.matrices):
        found["dense matmuls"] = partial(dense_blocks, layout="dense")
    return {
        name: {f"blocks of {size}": partial(form, size=size) for size in sizes}
        for name, form in found.items()
    }
