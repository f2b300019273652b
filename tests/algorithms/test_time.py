"""The methods that know when things happened, against their formulas written out in loops."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from graphrec_torch import (
    Blend,
    Diffusion,
    InputError,
    Recent,
    Recommender,
    RP3Beta,
    Transitions,
    Trending,
    Tripartite,
)
from graphrec_torch.data.log import as_log
from tests import literal
from tests.cases import assert_scores, search_log

START = pd.Timestamp("2011-01-01")


def timed_log(seed, rows=60, days=9, users=5):
    """With repeats, ties in time, guests, low ratings and weights of zero."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "user_id": rng.choice([None, *map(str, range(users))], rows),
            "item_id": rng.integers(0, 8 + rows // 2, rows),
            "timestamp": START + pd.to_timedelta(rng.integers(0, days, rows), "D"),
            "liked": rng.random(rows) > 0.1,
            "secs": rng.choice([0, 0.5, 1, 3], rows),
        }
    )


LOGS = st.builds(
    timed_log,
    st.integers(0, 999),
    st.integers(8, 70),
    st.sampled_from([1, 5, 40]),
    st.integers(1, 6),
)
DECAY = {"half_life": st.sampled_from([None, "2d", "30d"]), "share": st.floats(0.1, 1)}
POWER = st.sampled_from([0, 0.5, 1.2])
RECENT = st.builds(
    Recent, st.sampled_from([Diffusion(a=-0.5), RP3Beta()]), trend=POWER, recency=POWER, **DECAY
)
METHODS = {
    "trending": st.builds(Trending, **DECAY),
    "recent": RECENT,
    "transitions": st.builds(Transitions, *[POWER] * 8),
    "blend": st.builds(Blend, st.tuples(RECENT, st.just(Transitions()), st.just(Trending()))),
}


def all_scores(model):
    return np.vstack([s.cpu() for _, s in model.model.engine.scores(model.model.profiles(None))])


@pytest.mark.parametrize("name", METHODS)
def test_scores_equal_the_literal_formula(name, device):
    @settings(max_examples=25 if device == "cpu" else 2)
    @given(METHODS[name], LOGS, st.sampled_from([None, "count", "secs"]))
    def check(algorithm, log, weights):
        model = Recommender(algorithm, device, weights=weights).fit(log)
        assert_scores(all_scores(model), literal.scores(algorithm, model.graph))

    check()


@pytest.mark.parametrize("algorithm", [Recent(), Transitions()], ids=str)
def test_histories_of_hundreds_of_clicks_and_steps(algorithm):
    model = Recommender(algorithm, "cpu").fit(timed_log(0, rows=1200, days=90, users=1))
    assert model.graph.user_item._nnz() > 256
    assert_scores(all_scores(model), literal.scores(algorithm, model.graph))


@pytest.mark.parametrize("algorithm", [Trending(), Recent(), Transitions()], ids=str)
def test_shuffled_rows_with_tied_times_change_no_bit(algorithm):
    log, new = timed_log(1, rows=300), Recommender(algorithm, "cpu", weights="secs")
    expected = new.fit(log).recommend()
    assert_frame_equal(
        new.fit(log.sample(frac=1, random_state=0)).recommend(), expected, check_exact=True
    )


@pytest.mark.parametrize("algorithm", [Trending("1s"), Recent(half_life="1s", trend=4)], ids=str)
def test_an_old_item_ranks_low_but_stays(algorithm):
    rows = [
        ("me", "a", 0),
        ("you", "a", 0),
        ("you", "old", 1),
        ("you", "mid", 2),
        ("you", "new", 900),
    ]
    log = pd.DataFrame(rows, columns=["user_id", "item_id", "day"])
    log["timestamp"] = START + pd.to_timedelta(log.pop("day"), "D")
    assert list(Recommender(algorithm).fit(log).recommend("me")["item_id"]) == ["new", "mid", "old"]


def test_recency_weighs_the_queries_of_a_base_that_starts_from_them():
    log = search_log().assign(timestamp=pd.date_range(START, periods=170, freq="h"))
    queries = log[log["user_id"] == "u2"]["query"].dropna().drop_duplicates(keep="last")
    weights = dict(zip(queries[::-1], 1 / np.arange(1, len(queries) + 1), strict=True))
    expected = Recommender(Tripartite()).fit(log).recommend_for(queries=weights)
    found = Recommender(Recent(Tripartite(), trend=0, recency=1)).fit(log)
    found = found.recommend("u2", exclude_seen=False)
    assert list(found["score"]) == pytest.approx(list(expected["score"]), rel=1e-5)


def test_each_fallback_serves_its_own_lists(device):
    rows = [("a", "classic", 1), ("b", "classic", 2), ("c", "new", 9), ("d", "own", 1)]
    log = as_log(pd.DataFrame(rows, columns=["user", "item", "time"]), time_format="s")
    model = Recommender("diffusion", device).fit(log)
    table = model.recommend(["nobody", "d"], k=1, unknown="trending", fill="popular")
    assert list(table["item_id"]) == ["new", "classic"]
    assert list(model.recommend("d", k=1, fill="trending")["item_id"]) == ["new"]


def test_fresh_histories_leave_the_graph_alone_and_skip_unknown_items():
    log = timed_log(2).drop(columns="liked")
    model = Recommender(Transitions(), "cpu").fit(log)
    before, items = model.graph.fingerprint(), list(model.graph.items[:3])
    sessions = pd.DataFrame({"session": list("xxyyy"), "item": [*items[:2], *items[:0:-1], -1]})
    with pytest.warns(UserWarning, match="Skipped 1 of the 5 rows"):
        table = model.recommend(history=sessions.assign(date=pd.date_range(START, periods=5)))
    for name, history in {"x": items[:2], "y": items[:0:-1]}.items():
        own = table[table["user_id"] == name].drop(columns="user_id").reset_index(drop=True)
        assert_frame_equal(own, model.recommend_for(history))
    assert model.graph.fingerprint() == before


def test_a_folder_of_lists_is_not_resumed_with_other_times(tmp_path):
    log = timed_log(3)
    Recommender(Trending()).fit(log).recommendations().write(f"{tmp_path}/")
    reversed_in_time = log.assign(timestamp=log["timestamp"][::-1].to_numpy())
    with pytest.raises(InputError, match="another run"):
        Recommender(Trending()).fit(reversed_in_time).recommendations().write(f"{tmp_path}/")


def test_mistakes_are_named():
    assert Trending(timedelta(hours=1)) == Trending("3600s")
    with pytest.raises(InputError, match="half_life must be a length of time such as 7d"):
        Recent(half_life=7)
    with pytest.raises(InputError, match="has no times"):
        Recommender(Recent()).fit(search_log())


def with_stray(log, date):
    return pd.concat([log, log[:1].assign(user_id="stray", timestamp=pd.Timestamp(date))])


@pytest.mark.parametrize("algorithm", [Trending(), Recent(), Recent(half_life="1d")])
def test_a_time_far_in_the_future_counts_as_the_logs_last(algorithm):
    log = timed_log(0, rows=200).assign(liked=True)
    expected = Recommender(algorithm, "cpu").fit(with_stray(log, log["timestamp"].max()))
    with pytest.warns(UserWarning, match="end on 2011-01-09, because only 1 of its"):
        found = Recommender(algorithm, "cpu").fit(with_stray(log, "2099-01-01"))
    assert_frame_equal(found.recommend(), expected.recommend())


def test_a_window_ends_before_a_time_far_in_the_future_but_not_before_a_pause():
    log = timed_log(0, rows=200)

    def kept(rows):
        model = Recommender(device="cpu").fit(log).partial_fit(rows, window="3d")
        return len(model.graph.events)

    with pytest.warns(UserWarning, match="up to 2099-01-01"):
        assert kept(with_stray(log, "2099-01-01")[-1:]) == 1 + sum(log["timestamp"] >= "2011-01-06")
    assert kept(with_stray(log, "2011-01-30")[-1:]) == 1
    assert kept(log[:20].assign(user_id="later", timestamp=pd.Timestamp("2012-01-01"))) == 20


@pytest.mark.parametrize("algorithm", [Recent(), Transitions()])
def test_further_rows_and_histories_need_times_unless_there_are_none(algorithm):
    log = timed_log(0)
    model, timeless = Recommender(algorithm, "cpu").fit(log), log.drop(columns="timestamp")
    with pytest.raises(InputError, match="the new rows have no times"):
        model.partial_fit(timeless)
    with pytest.raises(InputError, match="the history has no times"):
        model.recommend(history=timeless)
    assert model.recommend(history=log[:0]).empty
