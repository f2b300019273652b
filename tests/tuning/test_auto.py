import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from graphrec_torch import (
    Auto,
    Blend,
    Diffusion,
    Graph,
    InputError,
    Popular,
    Recommender,
    Transitions,
    Trending,
)
from graphrec_torch.evaluation import GivenTest, Holdout, LeaveLastOut, RandomSplit, TimeSplit
from graphrec_torch.formula.hops import Hops
from graphrec_torch.tuning import costs
from tests.tuning.logs import topical_log

LOG = topical_log()
TIMELESS = LOG.drop(columns="timestamp")
QUICK = Auto(k=5, trials=20, sample=150)


def tried(choice):
    return {algorithm.name for algorithm in choice.table["algorithm"]}


def test_fit_uses_the_best_finalist_on_all_the_data():
    model = Recommender(QUICK, "cpu").fit(TIMELESS)
    table = model.choice.table
    assert model.algorithm == table["algorithm"][table["recall@5"].idxmax()]
    tuned = {one.name for one in set(table["algorithm"]) - {Diffusion()}}
    assert tuned >= {"diffusion", "rp3beta", "hybrid", "tripartite", "coview", "chebycf"}
    assert {Diffusion(), Popular()} < set(table["algorithm"])
    expected = Recommender(model.algorithm, "cpu").fit(LOG).recommend()
    pd.testing.assert_frame_equal(model.recommend(), expected)


def test_order_is_found_where_only_order_tells_what_comes_next():
    # Each user walks on along a ring. Without the order, both of their neighbours are as likely.
    rng = np.random.default_rng(0)
    user, step = np.divmod(np.arange(300 * 6), 6)
    item = (rng.integers(0, 50, 300)[user] + step) % 50
    log = pd.DataFrame({"user_id": user, "item_id": item, "timestamp": 1e9 + 6 * user + step})
    choice = Auto("recall@1", trials=20, split=LeaveLastOut()).resolve(log)
    figures = dict(choice.table.itertuples(index=False))
    assert choice.algorithm.needs_times and figures[choice.algorithm] > 0.95
    assert figures[Diffusion()] < 0.7 and Trending() in figures
    bases = {one.base.name for one in figures if one.name == "recent"}
    assert bases == {"diffusion", "rp3beta", "transitions", "chebycf"}


def test_a_costly_matrix_is_built_in_fewer_trials(monkeypatch):
    def trials():
        done = []
        search = Auto(trials=20, sample=50, candidates=["transitions"])
        search.resolve(LOG, progress=lambda count, _: done.append(count))
        return done[-1]

    assert trials() == 20
    cost = Transitions().setup_cost(Hops(Graph.from_log(LOG)))
    monkeypatch.setattr(costs, "SETUP", 30 * cost)
    assert costs.FEWEST_TRIALS <= trials() < 20


def test_a_seed_repeats_exactly_whatever_the_order_of_the_rows():
    recommender = Recommender(device="cpu")
    first, again = (QUICK.resolve(log, recommender) for log in (LOG, LOG[::-1]))
    pd.testing.assert_frame_equal(first.table, again.table, check_exact=True)
    assert str(Auto(k=5, trials=20, sample=150, seed=1).resolve(LOG, recommender)) != str(first)


@pytest.mark.parametrize("by_time", [False, True])
def test_the_test_rows_change_nothing_that_is_chosen(by_time):
    split, recommender = TimeSplit("1970-03-01"), Recommender(device="cpu")
    train, test = split(LOG)
    found = []
    for rows in (test, test.assign(item_id=(test["item_id"] + 40) % 120)[::2]):
        log = pd.concat([train, rows])
        holdout = (
            Holdout.of(log, split, recommender) if by_time else Holdout(train, rows, recommender)
        )
        found.append(holdout.measure(QUICK, "recall@5"))
    assert found[0]["recall@5"] != found[1]["recall@5"]
    assert found[0].algorithm == found[1].algorithm
    pd.testing.assert_frame_equal(found[0].choice.table, found[1].choice.table, check_exact=True)


def test_validation_is_cut_like_the_test_part_unless_it_was_set():
    assert QUICK.for_split(TimeSplit(share=0.3)).split == TimeSplit(share=0.3)
    assert QUICK.for_split(GivenTest(LOG)) == QUICK
    assert Auto(split=LeaveLastOut()).for_split(RandomSplit()).split == LeaveLastOut()


def test_queries_are_blended_in_where_they_know_what_clicks_do_not():
    # Half of the users only ever search; the others only click, but for a few who link the two.
    log = topical_log(users=400, rows=5000)
    late, user = log["timestamp"] > log["timestamp"].quantile(0.8), log["user_id"]
    log["item_id"] = log["item_id"].astype("Int64").mask((user < 200) & ~late)
    log["query"] = log["query"].mask(user >= 230)
    chosen = Auto(trials=20, sample=400, split=TimeSplit(share=0.2)).resolve(log).algorithm
    assert isinstance(chosen, Blend)
    assert chosen.needs_queries


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (LOG[["user_id", "item_id"]], "no queries"),
        (Graph(*Graph.from_log(LOG).edge_sets.values()), "give the log"),
    ],
    ids=["log", "matrices"],
)
def test_tripartite_is_left_out_without_rows_of_queries(data, why):
    choice = Recommender(QUICK).fit(data).choice
    assert "tripartite" not in tried(choice)
    assert why in choice.left_out["tripartite"]


def test_what_does_not_fit_the_memory_is_left_out_and_said():
    log = topical_log(users=600, rows=6000, topics=40)
    choice = Auto(trials=10, sample=100).resolve(log, Recommender(device="cpu", memory="8MiB"))
    assert "the budget is 8 MiB" in str(choice)
    assert all(getattr(algorithm, "rank", 0) == 0 for algorithm in choice.table["algorithm"])


def test_what_would_take_too_long_is_left_out_but_never_the_quickest(monkeypatch):
    monkeypatch.setattr(costs, "SERVING", 1)
    monkeypatch.setattr(costs, "SETUP", 1)
    choice = QUICK.resolve(TIMELESS)
    assert "too long" in choice.left_out["chebycf"]
    assert tried(choice) - {"blend"} == {"diffusion", "rp3beta", "hybrid", "popular"}


def test_with_no_time_it_says_what_it_did_not_try():
    choice = Auto(seconds=0).resolve(TIMELESS)
    assert choice.algorithm == Diffusion()
    assert "Left out chebycf: The time budget ran out." in str(choice)


@pytest.mark.parametrize("rows", [1, 2, 30])
def test_a_log_too_small_to_validate_gets_diffusion_and_the_reason(rows):
    with pytest.warns(UserWarning, match="auto made no search"):
        model = Recommender(Auto()).fit(LOG[:rows])
    assert model.algorithm == Diffusion()
    assert "Left out the search" in str(model.choice)


@pytest.mark.parametrize(
    ("log", "why"), [(LOG, "no test rows"), (LOG[["user_id", "item_id"]], "no timestamp column")]
)
def test_a_split_that_cannot_be_made_is_refused(log, why):
    with pytest.raises(InputError, match=why):
        Recommender(Auto(split=TimeSplit("2030-01-01"))).fit(log)


def test_a_matrix_is_searched_like_its_graph():
    matrix = np.random.default_rng(0).random((60, 12)) < 0.4
    auto = Auto(seconds=0)
    assert str(auto.resolve(matrix)) == str(auto.resolve(Graph(matrix)))


def test_a_catalogue_smaller_than_k_is_searched_too():
    matrix = np.random.default_rng(0).random((200, 4)) < 0.6
    log = pd.DataFrame(np.argwhere(matrix), columns=["user_id", "item_id"])
    assert "chebycf" in tried(Auto(k=50, trials=10, sample=50).resolve(log))


@pytest.mark.parametrize(
    "wrong", [{"metric": "recal"}, {"k": 0}, {"trials": 0}, {"seconds": -1}, {"sample": 0}], ids=str
)
def test_a_wrong_setting_is_named(wrong):
    with pytest.raises(InputError, match=f"{next(iter(wrong))} must be"):
        Auto(**wrong)


def test_importing_the_package_imports_no_optional_library():
    code = "import sys, graphrec_torch; assert not {'optuna', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
