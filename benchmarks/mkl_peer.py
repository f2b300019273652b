"""The strongest exact rival that we know: MKL's sparse × sparse → dense product, and a top-k."""

import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import numba
import numpy as np
from problems import Walk

from graphrec_torch.benchmark.agreement import TopK

IS_INSTALLED = find_spec("sparse_dot_mkl") is not None
for library in Path(sys.prefix, "lib").glob("libmkl_rt.so*"):  # pip puts it on no search path
    os.environ.setdefault("MKL_RT", str(library))


@numba.njit(nogil=True)
def _best(dense: np.ndarray, items: np.ndarray, scores: np.ndarray) -> None:
    """Insertion into each row's sorted list. Stretches that hold nothing better are skipped."""
    for user in range(len(dense)):
        row, least = dense[user], np.float32(0)
        for first in range(0, len(row), 64):
            stretch, better = row[first : first + 64], 0
            for at in range(len(stretch)):
                better += stretch[at] > least
            for at in range(len(stretch) if better else 0):
                if stretch[at] > least:
                    rank = items.shape[1] - 1
                    while rank and scores[user, rank - 1] < stretch[at]:
                        scores[user, rank] = scores[user, rank - 1]
                        items[user, rank] = items[user, rank - 1]
                        rank -= 1
                    scores[user, rank], items[user, rank] = stretch[at], first + at
                    least = scores[user, -1]


def ranker(walk: Walk, k: int, from_items: bool) -> Callable[[np.ndarray], TopK]:
    """For one block of users, on one thread."""
    from sparse_dot_mkl import dot_product_mkl, mkl_set_num_threads_local

    last = dot_product_mkl(*walk.matrices) if from_items else walk.matrices[-1]

    def rank(users: np.ndarray) -> TopK:
        mkl_set_num_threads_local(1)
        front, best = walk.profiles[users], TopK.empty(len(users), k)
        if not from_items:
            front = walk.front(front, lambda x, n: dot_product_mkl(x, walk.matrices[n]))
        dense = dot_product_mkl(front, last, dense=True)
        dense[walk.seen[users].nonzero()] = 0
        _best(dense, *best)
        return best

    return rank
