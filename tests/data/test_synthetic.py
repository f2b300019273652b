import pandas as pd
import pytest

from graphrec_torch.data.synthetic import WORKLOADS, example_log, workload
from graphrec_torch.errors import InputError


def test_the_example_has_every_kind_of_row_and_a_title_for_every_video():
    log, titles = example_log()
    kinds = set(zip(log["query"].notna(), log["item_id"].notna(), strict=True))
    assert kinds == {(True, True), (True, False), (False, True)}
    assert set(log["item_id"].dropna()) <= set(titles.index)
    assert titles.is_unique


def test_many_example_users_pass_chens_filter():
    clicks = example_log()[0].dropna(subset="item_id")
    day = (clicks["timestamp"] - clicks["timestamp"].min()).dt.days
    assert day.max() == 27 and str(clicks["timestamp"].dt.tz) == "UTC"
    counts = pd.crosstab(clicks["user_id"], day < 15)
    assert ((counts >= 10) & (counts <= 50)).all(axis=1).sum() > 200


def test_example_clicks_mostly_but_not_always_match_the_query():
    log, titles = example_log()
    rows = log.dropna()
    pairs = zip(rows["query"], rows["item_id"].map(titles), strict=True)
    matches = pd.Series([title.lower().startswith(query.split()[0]) for query, title in pairs])
    assert 0.6 < matches.mean() < 0.95


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_seed_decides_the_log(name):
    assert workload(name, 0.002, seed=1).equals(workload(name, 0.002, seed=1))
    assert not workload(name, 0.002, seed=1).equals(workload(name, 0.002, seed=2))


@pytest.mark.parametrize(
    ("name", "scale", "users", "rows"),
    [
        ("search-sample", 1, 2_893, 71_000),
        ("search-full", 0.02, 35_600, 122_000),
        ("ratings-20m", 0.02, 2_770, 400_000),
    ],
)
def test_sizes_follow_the_scale(name, scale, users, rows):
    log = workload(name, scale)
    assert log["user_id"].nunique() == users
    assert len(log) == pytest.approx(rows, rel=0.1)


def test_an_unknown_workload_is_refused():
    with pytest.raises(InputError, match="search-sample"):
        workload("search")
