"""Where given items stand in rows of dense scores."""

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.kernels.cpu.compiling import kernel
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.threads import in_threads


def middle_places(scores: Tensor, targets: Csr, excluded: Csr, threads: int = 1) -> Tensor:
    """Each target's place, from 1, among its row's items that are not excluded.

    Tied items share their middle place. The excluded entries of `scores` are overwritten.
    """
    scores[excluded.row_indices(), excluded.indices.long()] = -torch.inf
    if scores.is_cuda:
        return places_by_sorting(scores, targets)
    places = np.empty(len(targets.indices), np.float64)
    rows, (starts, columns, _) = scores.float().contiguous().numpy(), targets.arrays()

    def count(first: int) -> None:
        _count(rows[first : first + 16], starts[first : first + 17], columns, places)

    in_threads(count, range(0, len(rows), 16), threads)
    return torch.from_numpy(places)


def places_by_sorting(scores: Tensor, targets: Csr) -> Tensor:
    owners = targets.row_indices()
    within = torch.arange(len(owners), device=scores.device) - targets.indptr[owners]
    wanted = scores.new_zeros(len(scores), int(targets.lengths().max()))
    wanted[owners, within] = scores[owners, targets.indices.long()]
    ascending = scores.sort().values.contiguous()
    below = torch.searchsorted(ascending, wanted)
    not_above = torch.searchsorted(ascending, wanted, right=True)
    return scores.shape[1] - ((below + not_above - 1)[owners, within]).double() / 2


@kernel
def _count(rows: np.ndarray, starts: np.ndarray, columns: np.ndarray, places: np.ndarray) -> None:
    for user in range(len(rows)):
        row = rows[user]
        for entry in range(starts[user], starts[user + 1]):
            score, halves = row[columns[entry]], np.uint32(1)
            for item in range(len(row)):  # a better item is two half places ahead, a tied one one
                ahead = np.uint32(row[item] > score) + np.uint32(row[item] >= score)
                halves = np.uint32(halves + ahead)
            places[entry] = halves / 2
