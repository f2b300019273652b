"""Graphs, logs and checks that many tests share."""

import os

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import strategies as st

from graphrec_torch import Graph

TOLERANCE = 1e-5  # relative to a user's highest score
needs_gpu = pytest.mark.cuda  # conftest.py skips these tests where there is no GPU
IS_INTERPRETED = os.getenv("TRITON_INTERPRET") == "1"  # and so too slow for the larger cases


def _has_interpreter():
    from importlib.util import find_spec

    return find_spec("triton") is not None and not torch.cuda.is_available()


needs_interpreter = pytest.mark.skipif(not _has_interpreter(), reason="needs Triton and no GPU")

# Backend and device. Without a GPU, the CUDA path runs on the CPU under Triton's interpreter.
PATHS = [
    pytest.param(("auto", "cpu"), id="numba"),
    pytest.param(("torch", "cpu"), id="torch-cpu"),
    pytest.param(
        ("triton", "cpu"),
        id="triton-interpreted",
        marks=[needs_interpreter, pytest.mark.interpreted],
    ),
    pytest.param(("auto", "cuda"), id="triton-cuda", marks=needs_gpu),
    pytest.param(("torch", "cuda"), id="torch-cuda", marks=needs_gpu),
]


def is_emulated(path):
    """Whether the path's kernels run under Triton's interpreter, where tests must do less."""
    return (path[0] == "triton" or path[1] == "cuda") and IS_INTERPRETED


def random_graph(seed, users=9, items=7, queries=5, density=0.3, weighted=False):
    """Three independent edge sets, so that dead ends of every kind occur."""
    rng = np.random.default_rng(seed)

    def edges(*shape):
        weights = rng.integers(1, 9, shape) / 4 if weighted else 1.0
        return torch.tensor((rng.random(shape) < density) * weights, dtype=torch.float32)

    return Graph(edges(users, items), edges(users, queries), edges(queries, items))


def graphs(weighted=None):
    size = st.integers(1, 12)
    return st.builds(
        random_graph,
        st.integers(0, 10**6),
        size,
        size,
        size,
        st.sampled_from([0.1, 0.25, 0.5, 0.9]),
        st.booleans() if weighted is None else st.just(weighted),
    )


def search_log(seed=0, users=40, items=30, queries=12, rows=170):
    """A skewed log with searches that had no click and clicks that had no search."""
    rng = np.random.default_rng(seed)

    def ids(prefix, count, skew, missing):
        drawn = (count * rng.random(rows) ** skew).astype(int)
        return [None if rng.random() < missing else f"{prefix}{number}" for number in drawn]

    columns = ids("u", users, 1.3, 0), ids("v", items, 2, 0.1), ids("q", queries, 1.5, 0.15)
    return pd.DataFrame(dict(zip(("user_id", "item_id", "query"), columns, strict=True)))


def assert_scores(actual, expected):
    actual = np.asarray(actual.detach().cpu() if isinstance(actual, torch.Tensor) else actual)
    assert actual.shape == expected.shape
    limit = TOLERANCE * np.abs(expected).max(-1, keepdims=True, initial=0) + 1e-12
    assert (np.abs(actual - expected) <= limit).all(), np.abs(actual - expected).max()


def assert_same_lists(actual, expected, k):
    """Two tables of lists of k agree, but for swaps of scores that are equal up to rounding.

    The last three columns are the listed id, the score and the rank. Any before them is the owner.
    """
    assert list(actual.dtypes.items()) == list(expected.dtypes.items())
    *owner, listed, _, _ = expected
    pd.testing.assert_frame_equal(actual[[*owner, "rank"]], expected[[*owner, "rank"]])
    for _, theirs in expected.groupby((expected["rank"] == 1).cumsum()):
        ours, scores = actual.loc[theirs.index], theirs.set_index(listed)["score"]
        assert ours[listed].is_unique
        # Only a full list can have lost an id, in a tie for its last place.
        cut = scores.iloc[-1] if len(scores) == k else 0
        for same in (scores, scores.reindex(ours[listed], fill_value=cut)):
            np.testing.assert_allclose(ours["score"], same, rtol=0, atol=TOLERANCE * scores.max())


def assert_top_k(table, owner, owners, listed, ids, expected, barred, k):
    """Each owner's rows are their best k positive scores that are not barred, up to rounding."""
    assert list(dict.fromkeys(table[owner])) == [one for one in owners if one in set(table[owner])]
    groups = dict(iter(table.groupby(owner)))
    for one, row, bar in zip(owners, expected, barred, strict=True):
        rows, limit = groups.get(one, table[:0]), TOLERANCE * np.abs(row).max(initial=0)
        places, best = ids.get_indexer(rows[listed]), np.sort(row[~bar])[::-1][:k]
        assert (best > limit).sum() <= len(rows) <= (best >= -limit).sum()
        assert list(rows["rank"]) == list(range(1, len(rows) + 1))
        assert len(set(places)) == len(rows)
        assert not bar[places].any()
        assert (rows["score"] > 0).all()
        assert rows["score"].is_monotonic_decreasing
        np.testing.assert_allclose(rows["score"], row[places], rtol=0, atol=limit)
        np.testing.assert_allclose(rows["score"], best[: len(rows)], rtol=0, atol=limit)
