"""The CPU peers. Each prepares a walk, and returns a function from users to their top k."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any

import mkl_peer
import numpy as np
import scipy.sparse as sp
import similaripy
from implicit.nearest_neighbours import NearestNeighboursScorer
from problems import Walk
from sparse_dot_topn import sp_matmul, sp_matmul_topn

from graphrec_torch.benchmark.agreement import TopK

Rank = Callable[[np.ndarray], TopK]
BARRED = np.float32(-1e6)
DENSE_LIMIT = 1 << 30  # entries of a dense operator
PAIRS = 1e9  # of one user's items; beyond, the sparse operator is nearly dense


def _blocks(run: Callable[[np.ndarray], Any], rows: np.ndarray, size: int, threads: int) -> list:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(run, np.split(rows, range(size, len(rows), size))))


def _in_blocks(rank: Rank, size: int, threads: int) -> Rank:
    return lambda users: TopK(
        *map(np.concatenate, zip(*_blocks(rank, users, size, threads), strict=True))
    )


def _sorted(lists: TopK) -> TopK:
    order = np.argsort(-lists.scores)
    return TopK(*(np.take_along_axis(part, order, 1) for part in lists))


def _best_dense(scores: np.ndarray, seen: sp.csr_matrix, k: int) -> TopK:
    scores = np.ascontiguousarray(scores)
    scores[seen.nonzero()] = 0
    best = np.argpartition(scores, -k)[:, -k:]
    return _sorted(TopK(best, np.take_along_axis(scores, best, 1).clip(0)))


def _best_sparse(scores: sp.csr_matrix, k: int) -> TopK:
    """Rows that hold at most k entries, as sorted dense rows."""
    best, used = TopK.empty(scores.shape[0], k), np.arange(k) < np.diff(scores.indptr)[:, None]
    best.items[used], best.scores[used] = scores.indices, scores.data.clip(0)
    return _sorted(best)


def _operator(walk: Walk, threads: int) -> sp.csr_matrix:
    """The sparse items × items matrix of plain diffusion."""
    return sp_matmul(*walk.matrices, n_threads=threads)


def topn_from_items(walk: Walk, k: int, threads: int, neighbors: int | None = None) -> Rank:
    """With `neighbors`, it is not exact: each item keeps so many, and itself."""
    if neighbors is None:
        operator = _operator(walk, threads)
    else:
        operator = sp_matmul_topn(*walk.matrices, neighbors + 1, n_threads=threads)
    operator = operator + BARRED * sp.identity(operator.shape[0], np.float32, "csr")
    return lambda users: _best_sparse(
        sp_matmul_topn(walk.profiles[users], operator, k, threshold=0.0, n_threads=threads), k
    )


def topn_from_users(walk: Walk, k: int, threads: int) -> Rank:
    barring = BARRED * sp.identity(walk.seen.shape[1], np.float32, "csr")
    last = sp.vstack([walk.matrices[-1], barring], "csr")

    def rank(users: np.ndarray) -> TopK:
        front = sp.hstack(
            [walk.front(walk.profiles[users], walk.sparse_hop), walk.seen[users]], "csr"
        )
        return _best_sparse(sp_matmul_topn(front, last, k, threshold=0.0), k)

    return _in_blocks(rank, 512, threads)


def similaripy_product(walk: Walk, k: int, threads: int) -> Rank:
    operator = _operator(walk, threads)

    def rank(users: np.ndarray) -> TopK:
        best = similaripy.dot_product(
            walk.profiles[users], operator, k=k, filter_cols=walk.seen[users],
            num_threads=threads, verbose=False, format_output="csr",
        )  # fmt: skip
        return _best_sparse(sp.csr_matrix(best), k)

    return rank


def implicit_scorer(walk: Walk, k: int, threads: int) -> Rank:
    operator = _operator(walk, threads).astype(np.float64)

    def rank(users: np.ndarray) -> TopK:
        scorer, rows = NearestNeighboursScorer(operator), walk.profiles[users].astype(np.float64)
        best = TopK.empty(len(users), k)
        for user, (first, stop) in enumerate(pairwise(rows.indptr)):
            row = (
                np.array([0, stop - first], np.int32),
                rows.indices[first:stop],
                rows.data[first:stop],
            )
            items, scores = scorer.recommend(*row, K=k, remove_own_likes=True)
            best.items[user, : len(items)], best.scores[user, : len(items)] = items, scores.clip(0)
        return best

    # Making a scorer copies the operator, so each thread makes just one.
    return lambda users: _in_blocks(rank, -(-len(users) // threads), threads)(users)


def scipy_sparse(walk: Walk, k: int, threads: int, size: int) -> Rank:
    def rank(users: np.ndarray) -> TopK:
        scores = walk.scores(walk.profiles[users], walk.sparse_hop)
        rows = scores - scores.multiply(walk.seen[users])
        best = TopK.empty(len(users), k)
        for user, (first, stop) in enumerate(pairwise(rows.indptr)):
            row = rows.data[first:stop]
            top = np.argpartition(row, -k)[-k:] if len(row) > k else np.arange(len(row))
            best.items[user, : len(top)] = rows.indices[first:stop][top]
            best.scores[user, : len(top)] = row[top].clip(0)
        return _sorted(best)

    return _in_blocks(rank, size, threads)


def scipy_products_alone(walk: Walk, k: int, threads: int, size: int) -> Callable[..., list]:
    """Sparse products without any ranking: a lower bound on SciPy's time."""
    return lambda users: _blocks(
        lambda part: walk.scores(walk.profiles[part], walk.sparse_hop).nnz, users, size, threads
    )


def mkl_product(walk: Walk, k: int, threads: int, size: int, from_items: bool) -> Rank:
    return _in_blocks(mkl_peer.ranker(walk, k, from_items), size, threads)


def _dense_scores(walk: Walk) -> Callable[[sp.csr_matrix], np.ndarray]:
    backward = [matrix.T.tocsr() for matrix in walk.matrices]
    return lambda rows: walk.scores(rows.T.toarray("C"), lambda x, n: backward[n] @ x).T


def scipy_blocks(walk: Walk, k: int, threads: int, size: int) -> Rank:
    scores = _dense_scores(walk)
    return _in_blocks(
        lambda users: _best_dense(scores(walk.profiles[users]), walk.seen[users], k), size, threads
    )


def scipy_dense_operator(walk: Walk, k: int, threads: int, blas: bool) -> Rank:
    inputs, scores = walk.profiles.shape[1], _dense_scores(walk)
    identity = sp.identity(inputs, np.float32, "csr")
    strips = _blocks(lambda nodes: scores(identity[nodes]), np.arange(inputs), 64, threads)
    operator = np.ascontiguousarray(np.concatenate(strips))
    del strips

    def rank(users: np.ndarray) -> TopK:
        rows = walk.profiles[users]
        return _best_dense((rows.toarray() if blas else rows) @ operator, walk.seen[users], k)

    return _in_blocks(rank, 1024, 1) if blas else _in_blocks(rank, 256, threads)


def peers(method: str, walk: Walk) -> dict[str, dict[str, Callable[[Walk, int, int], Rank]]]:
    """Each peer that can do the job exactly, with the settings to choose its best from."""
    users, inputs = walk.profiles.shape
    scipy = {f"sparse products, blocks of {n}": partial(scipy_sparse, size=n) for n in (64, 512)}
    if max(users, *walk.seen.shape) < 500_000:
        scipy |= {f"dense blocks of {n}": partial(scipy_blocks, size=n) for n in (32, 128)}
    if inputs < users and inputs * walk.seen.shape[1] < DENSE_LIMIT:
        scipy["dense operator"] = partial(scipy_dense_operator, blas=False)
        scipy["dense operator, BLAS"] = partial(scipy_dense_operator, blas=True)
    found = {"SciPy": scipy, "sparse-dot-topn": {"from the users": topn_from_users}}
    has_matrix = method == "W" and np.square(np.diff(walk.seen.indptr), dtype=float).sum() < PAIRS
    if mkl_peer.IS_INSTALLED and walk.seen.shape[1] < 500_000:
        found["MKL with a top-k"] = {
            f"from the {side}, blocks of {n}": partial(
                mkl_product, size=n, from_items=side == "items"
            )
            for side in ("users", "items")[: 1 + has_matrix]
            for n in (32, 256, 2048)
        }
    if has_matrix:
        found["sparse-dot-topn"]["from the items"] = topn_from_items
        found["similaripy"] = {"dot_product": similaripy_product}
        found["implicit"] = {"nearest-neighbour scorer": implicit_scorer}
    return found
