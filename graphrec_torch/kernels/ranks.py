"""Where given items stand in rows of dense scores."""

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.kernels.cpu.compiling import kernel
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.threads import in_threads


def average_ranks(scores: Tensor, targets: Csr, excluded: Csr, threads: int = 1) -> Tensor:
    """Each target's rank, from 1, among its row's items that are not excluded.

    Tied items share their average rank. The excluded entries of `scores` are overwritten.
    """
    scores[excluded.row_indices(), excluded.indices.long()] = -torch.inf
    if scores.is_cuda:
        return ranks_by_sorting(scores, targets)
    ranks = np.empty(len(targets.indices), np.float64)
    rows, (starts, columns, _) = scores.float().contiguous().numpy(), targets.arrays()

    def count(first: int) -> None:
        _count(rows[first : first + 16], starts[first : first + 17], columns, ranks)

    in_threads(count, range(0, len(rows), 16), threads)
    return torch.from_numpy(ranks)


def ranks_by_sorting(scores: Tensor, targets: Csr) -> Tensor:
    users = targets.row_indices()
    within = torch.arange(len(users), device=scores.device) - targets.indptr[users]
    wanted = scores.new_zeros(len(scores), int(targets.lengths().max()))
    wanted[users, within] = scores[users, targets.indices.long()]
    ascending = scores.sort().values.contiguous()
    below = torch.searchsorted(ascending, wanted)
    not_above = torch.searchsorted(ascending, wanted, right=True)
    return scores.shape[1] - ((below + not_above - 1)[users, within]).double() / 2


@kernel
def _count(rows: np.ndarray, starts: np.ndarray, columns: np.ndarray, ranks: np.ndarray) -> None:
    for user in range(len(rows)):
        row = rows[user]
        for entry in range(starts[user], starts[user + 1]):
            score, halves = row[columns[entry]], np.uint32(1)
            for item in range(len(row)):  # a better item is two half ranks ahead, a tied one one
                ahead = np.uint32(row[item] > score) + np.uint32(row[item] >= score)
                halves = np.uint32(halves + ahead)
            ranks[entry] = halves / 2
