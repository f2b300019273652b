"""Diffusion through trial kernels that are kept elsewhere, in a file called gpu_kernels.py.

Its `push` and `pull` hop over a binary graph whose rows are sorted by degree and fill whole groups
of `GROUP`. Its `exclusion_bits` marks the seen items, and its `top_k` searches k of the groups.
"""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch
from timing import Stage
from torch import Tensor

BLOCK_SIZE = 4096


def diffusion(folder: Path, clicks: sp.csr_matrix, a: float, k: int, device: torch.device) -> Stage:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    kernels = importlib.import_module("gpu_kernels")

    def moved(array: np.ndarray, dtype: torch.dtype) -> Tensor:
        return torch.from_numpy(array).to(device, dtype)

    def hop(rows: sp.csr_matrix) -> tuple[tuple[Tensor, Tensor], Tensor]:
        inverse_degrees = moved(1 / np.diff(rows.indptr).clip(1), torch.float32)
        return (moved(rows.indptr, torch.int32), moved(rows.indices, torch.int32)), inverse_degrees

    padded = clicks.copy()
    padded.resize([max(-(-size // kernels.GROUP), k) * kernels.GROUP for size in clicks.shape])
    user_order, item_order = (np.argsort(-padded.getnnz(axis), kind="stable") for axis in (1, 0))
    histories = padded[:, item_order].sorted_indices()
    ordered = histories[user_order]
    (user_rows, per_user), (item_rows, per_item) = hop(ordered), hop(ordered.T.tocsr())
    unscaled, item_of_row = torch.ones_like(per_item), moved(item_order, torch.int64)

    def rank(count: int, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        mass = kernels.push(users, items, per_item[items], item_rows, per_user, count)
        if a:
            onward = kernels.pull(item_rows, per_item, mass)
            mass.add_(kernels.pull(user_rows, per_user, onward), alpha=a)
        seen = kernels.exclusion_bits(users, items, count, len(item_order))
        scores, rows = kernels.top_k(*kernels.pull(item_rows, unscaled, mass, seen), k)
        return item_of_row[rows[:count]], scores[:count].relu()

    def stage(users: np.ndarray) -> Callable[[], list[tuple[Tensor, Tensor]]]:
        blocks = [
            (len(part), *(moved(side, torch.int64) for side in histories[part].nonzero()))
            for part in np.split(users, range(BLOCK_SIZE, len(users), BLOCK_SIZE))
        ]
        return lambda: [rank(*block) for block in blocks]

    return stage
