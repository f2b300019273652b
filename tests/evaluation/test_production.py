"""Tests as in production. The expected figures come from what a `Recommender` really serves."""

import numpy as np
import pandas as pd
import pytest

from graphrec_torch import Auto, Graph, InputError, Recommender, load_dataset, tune
from graphrec_torch.evaluation import (
    Backtest,
    GivenTest,
    Holdout,
    LeaveLastOut,
    RandomSplit,
    SessionSplit,
    TimeSplit,
    evaluate,
)
from graphrec_torch.evaluation.protocols import default_split
from graphrec_torch.tuning.folds import TrainingData
from tests.evaluation.logs import clicked, pairs, timed_log, words

CPU = Recommender(device="cpu")


def shop_log(seed=0, rows=900, users=60):
    """Thirty days in which users keep arriving, and no two rows have the same time."""
    rng = np.random.default_rng(seed)
    arrived = np.linspace(users / 2, users, rows)
    ids = {
        "user_id": (rng.random(rows) * arrived).astype(int),
        "item_id": rng.integers(0, 40, rows),
    }
    return pd.DataFrame(
        ids | {"timestamp": pd.date_range("2020-01-01", periods=rows, freq="48min")}
    )


def recalls(lists, targets):
    listed = clicked(lists)
    return {
        u: len(items & listed.get(u, set())) / len(items) for u, items in targets.items() if items
    }


def mean(by_user):
    return pytest.approx(np.mean(list(by_user.values())))


@pytest.mark.parametrize("exclude_seen", [True, False])
@pytest.mark.parametrize("fill", [None, "popular"])
def test_repeats_new_users_and_padding_are_measured_as_served(exclude_seen, fill):
    train, test = TimeSplit(share=0.3)(shop_log(rows=200))
    options = {"k": 12, "exclude_seen": exclude_seen, "unknown": "trending", "fill": fill}
    seen = clicked(train)
    targets = {
        u: its - seen.get(u, set()) if exclude_seen else its for u, its in clicked(test).items()
    }
    lists = Recommender("transitions", "cpu").fit(train).recommend(list(targets), **options)
    assert lists["filled"][lists["user_id"].isin(seen)].any() == bool(fill)
    expected = recalls(lists, targets)
    found = evaluate("transitions", train, test, device="cpu", **options)
    new = {user: recall for user, recall in expected.items() if user not in seen}
    assert found["recall@12"] == mean(expected)
    assert (found["users_new"], found["recall@12_new"]) == (len(new), mean(new))
    alone = evaluate("transitions", train, test, device="cpu", **options | {"unknown": "skip"})
    for key in ("recall@12", "ranking_score", "users"):
        assert found[f"{key}_returning"] == alone[key]


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_given_histories_are_measured_as_served(exclude_seen):
    train, others = shop_log(), shop_log(1, 200)
    others["user_id"] += 30  # some are in the graph, and some not
    history, test = LeaveLastOut()(others)
    seen, options = clicked(history), {"k": 5, "exclude_seen": exclude_seen}
    targets = {u: its - seen[u] if exclude_seen else its for u, its in clicked(test).items()}
    lists = Recommender("transitions", "cpu").fit(train).recommend(history=history, **options)
    both = {"ours": "transitions", "table": lists}
    found = evaluate(both, train, test, history=history, metrics="recall", device="cpu", **options)
    assert found["ours"]["recall@5"] == found["table"]["recall@5"] == mean(recalls(lists, targets))


def test_the_click_before_the_last_is_in_the_history_but_not_in_the_graph():
    log = pairs("a1 a2 a3 a4 b2 b3 b1 c4", timestamp=range(8))
    train, test, history, _ = LeaveLastOut(withhold_previous=True).with_histories(log)
    assert words(train) == ["a1", "a2", "b2", "c4"]
    assert words(history) == ["a1", "a2", "a3", "b2", "b3", "c4"]
    assert words(test) == ["a4", "b1"]


def test_each_prefix_of_the_latest_sessions_is_tested_on_its_next_click():
    log = pairs("b1 b2 a3 a1 a2 a4 a3", timestamp=[0, 1, 2, 3, 4, 4, 5])
    train, test, history, _ = SessionSplit(0.5).with_histories(log)
    assert words(train) == ["b1", "b2"]
    assert clicked(history) == {"a#2": {"3"}, "a#3": set("31"), "a#4": set("3124")}
    assert clicked(test) == {"a#2": {"1"}, "a#3": set("24"), "a#4": {"3"}}


@pytest.mark.parametrize("split", [SessionSplit(0.3), LeaveLastOut(withhold_previous=True)])
def test_a_graph_gives_the_histories_of_its_log(split):
    log, options = timed_log(), {"metrics": "hits", "device": "cpu", "weights": "count"}
    found = [
        evaluate(["tripartite", "transitions"], data, split, **options).to_dict()
        for data in (log, Graph.from_log(log, weights="count"))
    ]
    assert found[0] == found[1]


def test_only_sampled_users_give_up_their_last_two_clicks():
    log, split = shop_log().assign(item_id=range(900)), LeaveLastOut(withhold_previous=True)
    [fold] = TrainingData.of(log, CPU).folds(split, 7, 0)
    assert (len(fold.users), len(fold.train), len(fold.searchable)) == (7, 900 - 14, 900 - 7)


def test_given_rows_tell_a_search_only_their_kind():
    log = shop_log()
    early, late = TimeSplit(share=0.2)(log)
    rest, last = LeaveLastOut()(log)
    assert Holdout(early, late, CPU).split == TimeSplit(share=0.1)
    assert Holdout(late, early, CPU).split.test.empty
    assert Holdout(early, last, CPU, history=rest).split == LeaveLastOut(withhold_previous=True)
    rest, last = (rows.assign(user_id=rows["user_id"] + 100) for rows in (rest, last))
    holdout = Holdout.of(early, GivenTest(last, rest), CPU, exclude_seen=False)
    auto = Auto(trials=4, sample=5, candidates=["transitions", "chebycf"])
    assert holdout.measure(auto, "recall").choice.validation.startswith(
        f"{SessionSplit()}, repeats included"
    )


def test_tune_measures_repeats_when_asked():
    log, split = shop_log(), TimeSplit(share=0.2)
    choice = tune("rp3beta", log, trials=3, split=split, exclude_seen=False, sample=60)
    expected = evaluate(choice.algorithm, log, split, exclude_seen=False, metrics="recall")
    assert choice.table["recall@10"][0] == pytest.approx(expected["recall@10"])


def test_the_default_split_is_by_time_where_it_can_be():
    log, example = shop_log(), load_dataset("example")
    assert evaluate("popular", log, metrics="recall").setup.split == TimeSplit(share=0.1)
    assert default_split(Graph.from_log(log)) == TimeSplit(share=0.1)
    assert default_split(log.drop(columns="timestamp"), 3) == RandomSplit(seed=3)
    assert evaluate("popular", example, metrics="recall").setup.split == RandomSplit()
    assert default_split(example.log[1:]) == TimeSplit(share=0.1)
    with pytest.warns(UserWarning, match="Only 0 users return"):
        assert default_split(log.assign(user_id=log.index // 5)) == RandomSplit()


def test_a_backtest_trains_each_period_on_all_that_came_before():
    log, algorithms = shop_log(), ["popular", "trending"]
    found = evaluate(algorithms, log, Backtest(3, days=4), metrics="recall", device="cpu")
    day, expected = log["timestamp"].dt.day, []
    for first in (19, 23, 27):
        train, test = log[day < first], log[day.between(first, first + 3)]
        expected.append(
            evaluate(algorithms, train, test, metrics="recall", device="cpu").to_frame()
        )
    table = found.by_split()
    assert list(table["recall@10"]) == list(pd.concat(expected)["recall@10"])
    assert table["split"][0] == "2020-01-19 to 2020-01-23"
    gains = [frame["recall@10"].diff().iloc[1] for frame in expected]
    high = np.mean(gains) + 4.3027 * np.std(gains, ddof=1) / 3**0.5
    assert found["trending"]["recall@10_diff_high"] == pytest.approx(high, abs=1e-4)


def test_a_backtests_periods_can_be_shares_of_the_rows():
    log = shop_log(rows=100)
    sizes = [tuple(map(len, period(log))) for period in Backtest(3, share=0.1).splits(log)]
    assert sizes == [(70, 10), (80, 10), (90, 10)]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"history": shop_log()}, "needs the test rows"),
        ({"unknown": "error"}, "unknown"),
        ({"exclude_seen": "no"}, "exclude_seen"),
        ({"test": Backtest(), "repeats": 2}, "needs a random split"),
        ({"test": Backtest(days=10)}, "Use fewer periods"),
    ],
)
def test_mistakes_are_named(options, named):
    with pytest.raises(InputError, match=named):
        evaluate("popular", shop_log(), **options)


@pytest.mark.parametrize(
    "split", [RandomSplit(0.5), LeaveLastOut(), SessionSplit(0.5), TimeSplit(share=0.5)]
)
def test_guests_stay_in_training_but_for_those_of_the_future(split):
    log = shop_log(rows=300)
    log["user_id"] = log["user_id"].astype("Int64").mask(log.index % 3 == 0)
    guests = 50 if isinstance(split, TimeSplit) else 100
    assert split(log)[0]["user_id"].isna().sum() == guests
    of_log, of_graph = (
        Holdout.of(d, split, CPU, unknown="popular") for d in (log, Graph.from_log(log))
    )
    assert of_log.user_ids.null_count == 0
    assert (
        of_log.measure("trending", "hits")["hits@10"]
        == of_graph.measure("trending", "hits")["hits@10"]
    )


def test_a_backtests_days_are_not_counted_from_a_time_far_in_the_future():
    log = shop_log()
    log.loc[0, "timestamp"] = pd.Timestamp("2099-01-01")
    with pytest.warns(UserWarning, match="up to 2099"):
        periods = Backtest(2, days=7).splits(log)
    assert list(map(str, periods)) == ["2020-01-17 to 2020-01-24", "2020-01-24 on"]
