"""Rows that a user has no path to have no say in that user's list."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphrec_torch import (
    GFCF,
    Adsorption,
    Blend,
    ChebyCF,
    CoView,
    Diffusion,
    Hybrid,
    Recommender,
    RP3Beta,
    Tripartite,
    UserCF,
)
from graphrec_torch.formula import eigensolver
from tests.cases import TOLERANCE, search_log

WALKS = [
    Diffusion(),
    Diffusion(a=-0.5),
    Hybrid(),
    RP3Beta(),
    Adsorption(),
    UserCF(),
    CoView(),
    CoView("cosine", top_n=5, hops=2),
    Tripartite(),
    GFCF(),
    GFCF(rank=4),
    ChebyCF(),
    ChebyCF(rank=4),
    Blend(),
    Blend([GFCF(rank=4), UserCF()]),
]


def with_unconnected(log, pairs, clusters):
    """A suffix makes ids new, and sorts them in among the old ones."""
    one_offs = pd.DataFrame({name: [f"{name[0]}{n}" for n in range(pairs)] for name in log})
    parts = [one_offs] + [search_log(n, n, n, n, 5 * n) for n in clusters]
    renamed = [part.astype("str") + f"/{number}" for number, part in enumerate(parts)]
    return pd.concat(
        [log, *(new.where(old.notna()) for new, old in zip(renamed, parts, strict=True))]
    )


def lists(algorithm, log, device):
    """Whole lists, so that any score above zero shows."""
    return Recommender(algorithm, device).fit(log).recommend(k=1000)


def assert_same_lists(found, expected, same_rounding=True):
    """Without the same rounding, scores that all but tie may change places."""
    if same_rounding:
        assert found["item_id"].tolist() == expected["item_id"].tolist()
    both = expected.merge(found, "outer", ["user_id", "item_id"], suffixes=("", "_found"))
    assert len(both) == len(found) == len(expected)
    limit = TOLERANCE * both.groupby("user_id")["score"].transform("max")
    assert ((both["score"] - both["score_found"]).abs() <= limit).all()


@pytest.mark.parametrize("algorithm", WALKS, ids=str)
def test_unconnected_rows_change_no_other_users_list(algorithm, device):
    def check(log, pairs, clusters):
        found = lists(algorithm, with_unconnected(log, pairs, clusters), device)
        user_part, item_part = (found[c].str.extract("(/.*|$)")[0] for c in ("user_id", "item_id"))
        assert user_part.equals(item_part)
        same_rounding = device == "cpu"  # a GPU adds in any order
        assert_same_lists(found[user_part == ""], lists(algorithm, log, device), same_rounding)

    check(search_log(0, 14, 12, 6, 45), 5, [3, 8])
    if device == "cpu":
        check(search_log(0), 300, [])
        check(search_log(1), 5, [3, 8, 8, 80])
        logs, clusters = (
            st.integers(0, 99).map(search_log),
            st.lists(st.integers(2, 60), max_size=3),
        )
        settings(max_examples=3)(given(logs, st.integers(0, 20), clusters)(check))()


@pytest.mark.parametrize("algorithm", [GFCF(rank=6), ChebyCF(rank=6)], ids=str)
def test_the_iterative_solvers_error_does_not_depend_on_unconnected_rows(algorithm, monkeypatch):
    monkeypatch.setattr(eigensolver, "DENSE", 0)
    log = search_log(0, users=150, items=160, rows=900)
    found = lists(algorithm, with_unconnected(log, 30, [10, 200]), "cpu")
    assert_same_lists(found[found["user_id"].isin(log["user_id"])], lists(algorithm, log, "cpu"))
