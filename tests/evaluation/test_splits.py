import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphrec_torch import Graph, InputError
from graphrec_torch.evaluation import GivenTest, LeaveLastOut, RandomSplit, TimeSplit
from tests.evaluation.logs import clicked, pairs, timed_log, words

SPLITS = [
    RandomSplit(0.3),
    RandomSplit(0.3, per_user=True),
    TimeSplit("2011-02-15"),
    TimeSplit(days=10),
    TimeSplit(share=0.3),
    LeaveLastOut(),
]
each_split = pytest.mark.parametrize("split", SPLITS, ids=str)


def distinct(log):
    return {(user, item) for user, items in clicked(log).items() for item in items}


@each_split
def test_every_row_lands_on_exactly_one_side(split):
    log = timed_log()
    train, test = split(log)
    assert sorted([*train.index, *test.index]) == list(log.index)


@each_split
def test_the_order_of_the_rows_does_not_matter(split):
    log = timed_log()
    assert set(split(log.sample(frac=1, random_state=1))[1].index) == set(split(log)[1].index)


@each_split
def test_the_validation_split_cuts_the_training_rows(split):
    train, _ = split(timed_log())
    rest, validation = split.validation()(train)
    assert type(split.validation()) is type(split)
    assert 0 < len(validation) < len(rest)


def test_a_given_test_log_is_validated_on_training_rows_alone():
    log, test = timed_log(), timed_log(1)
    assert GivenTest(test)(log)[1] is test
    assert GivenTest(test).validation() == RandomSplit()


@given(st.integers(0, 99), st.floats(0.05, 0.9))
def test_a_random_split_holds_out_its_share_of_whole_pairs(seed, share):
    log = timed_log(seed)
    train, test = RandomSplit(share, seed)(log)
    assert not distinct(train) & distinct(test)
    assert abs(len(distinct(test)) - share * len(distinct(log))) <= 0.5 + 1e-9


@given(st.integers(0, 99), st.floats(0.05, 0.95))
def test_a_split_per_user_takes_that_share_of_each_and_leaves_one(seed, share):
    log = timed_log(seed)
    train, test = map(clicked, RandomSplit(share, seed, per_user=True)(log))
    for user, items in clicked(log).items():
        assert train[user]
        assert abs(len(test.get(user, ())) - share * len(items)) < 1


def test_another_seed_holds_out_other_pairs():
    log = timed_log()
    assert distinct(RandomSplit(seed=1)(log)[1]) != distinct(RandomSplit(seed=2)(log)[1])


def test_ids_as_numbers_or_as_text_split_alike():
    log = pd.DataFrame({"user_id": range(40), "item_id": [n * 7 % 12 for n in range(40)]})
    assert RandomSplit()(log)[1].index.equals(RandomSplit()(log.astype(str))[1].index)


def test_low_ratings_and_searches_without_a_click_are_not_drawn():
    log = pairs("a1 a2 a3 a4 a", liked=[True, True, False, False, True])
    assert {words(RandomSplit(0.5, seed)(log)[1])[0] for seed in range(20)} == {"a1", "a2"}


def test_a_held_out_click_takes_its_query_edges_along():
    log = pairs("a1 a1 a2 a2", query=["w", "x", "y", "z"])
    train, test = RandomSplit(0.5)(log)
    assert set(Graph.from_log(train).queries) == set("wxyz") - set(test["query"])
    assert len(test) == 2


@pytest.mark.parametrize("split", SPLITS[2:5], ids=str)
def test_rows_with_the_same_time_are_on_one_side(split):
    train, test = split(timed_log())
    assert train["timestamp"].max() < test["timestamp"].min()


def test_the_first_days_are_calendar_days():
    times = ["2011-02-01 18:00", "2011-02-02 23:59", "2011-02-03 00:00", "2011-02-03 12:00"]
    log = pairs("a1 a2 a3 a4", timestamp=times)
    assert (
        words(TimeSplit(days=2)(log)[1]) == words(TimeSplit("2011-02-03")(log)[1]) == ["a3", "a4"]
    )


def test_a_date_may_be_a_year_or_have_a_zone():
    log = pairs("a1 a2 a3", timestamp=["2009-12-31 22:00", "2009-12-31 23:30", "2010-01-01 00:00"])
    assert words(TimeSplit(2010)(log)[1]) == ["a3"]
    assert words(TimeSplit("2010-01-01T00:00+01:00")(log)[1]) == ["a2", "a3"]


def test_a_share_leaves_training_rows_when_most_times_are_the_first():
    log = pairs("a1 a2 a3 a4", timestamp=[1, 1, 1, 2])
    assert words(TimeSplit(share=0.5)(log)[1]) == ["a4"]


def test_leave_last_out_takes_one_of_the_last_clicks_by_the_seed_and_later_searches():
    log = pairs("a1 a2 a3 a3 a b1 c1 c2 d", timestamp=[1, 2, 2, 2, 3, 9, 5, 5, 1])
    found = {" ".join(words(LeaveLastOut(seed)(log)[1])) for seed in range(30)}
    assert found == {"a a2 c1", "a a2 c2", "a a3 a3 c1", "a a3 a3 c2"}


def test_leave_last_out_tests_one_pair_of_each_user():
    log = timed_log()
    assert set(map(len, clicked(LeaveLastOut()(log)[1]).values())) == {1}


def test_among_tied_last_clicks_a_new_item_is_tested_and_not_a_repeat():
    log = pairs("a1 a1 a2", timestamp=[1, 2, 2])
    assert {words(LeaveLastOut(seed)(log)[1])[0] for seed in range(10)} == {"a2"}


def test_a_log_of_one_time_has_no_last_clicks():
    with pytest.raises(InputError, match="two different times"):
        LeaveLastOut()(pairs("a1 a2 a3", timestamp=[1, 1, 1]))


@pytest.mark.parametrize("split", [TimeSplit(days=1), LeaveLastOut()], ids=str)
def test_missing_times_are_refused(split):
    with pytest.raises(InputError, match="needs a time"):
        split(pairs("a1 a2 a3", timestamp=["2011-02-01", None, "2011-02-03"]))
    with pytest.raises(InputError, match="timestamp"):
        split(pairs("a1 a2"))


def test_a_cut_outside_the_log_names_the_logs_times():
    with pytest.raises(InputError, match=r"no test rows.*2011-02-01.*2011-02-20"):
        TimeSplit("2020-01-01")(timed_log())


@pytest.mark.parametrize(
    ("make", "setting"),
    [
        (lambda: RandomSplit(1), "split.share"),
        (lambda: RandomSplit(seed=-1), "seed"),
        (lambda: TimeSplit(), "exactly one"),
        (lambda: TimeSplit("2011-01-01", days=3), "exactly one"),
        (lambda: TimeSplit("soon"), "split.date"),
        (lambda: TimeSplit(days=float("nan")), "split.days"),
    ],
)
def test_a_wrong_setting_is_named(make, setting):
    with pytest.raises(InputError, match=setting):
        make()


def test_a_tilt_holds_out_pairs_in_proportion_to_a_power_of_the_degree():
    popular = pd.DataFrame({"user_id": range(20_000), "item_id": np.arange(20_000) % 50})
    rare = pd.DataFrame({"user_id": range(20_000), "item_id": 50 + np.arange(20_000) % 800})
    _, held = RandomSplit(0.05, tilt=0.5)(pd.concat([popular, rare]))
    assert len(held) == 2000
    assert (held["item_id"] < 50).mean() == pytest.approx(0.8, abs=0.03)  # (400 / 25)^0.5 to 1
