from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import pandas as pd
import pytest
import torch

from graphrec_torch import Diffusion, Graph, InputError, Popular, Recommender
from graphrec_torch.evaluation import GivenTest, Holdout, RandomSplit, TimeSplit
from graphrec_torch.recommender.model import Model
from tests.evaluation.logs import clicked, new_items, pairs, timed_log

TRAIN = pairs("a1 b1 b2 c9")  # diffusion lists item 2 for a, and nothing for b or c


def measure(test, train=TRAIN, algorithm="diffusion"):
    return Holdout(train, test).measure(algorithm, k=2).to_dict()


def test_a_user_with_an_empty_or_short_list_counts_with_misses():
    found = measure(pairs("a2 c1"))
    assert (found["users"], found["recall@2"], found["precision@2"]) == (2, 0.5, 0.25)


def test_a_test_pair_that_is_in_training_or_repeated_adds_nothing():
    found = measure(pairs("a2 a2 a1"))
    assert found == measure(pairs("a2"))
    assert (found["hits@2"], found["recall@2"], found["ndcg@2"]) == (1, 1, 1)


def test_an_item_that_training_never_saw_is_a_miss_with_a_zero_score():
    found = measure(pairs("a7"))
    assert found["hits@2"] == 0
    assert found["ranking_score"] == pytest.approx(2.5 / 3)  # behind item 2, and tied with 9


def test_a_user_without_training_rows_or_a_new_pair_is_skipped_and_counted():
    assert measure(pairs("a2 z1 b1 c")) == measure(pairs("a2")) | {"users_skipped": 3}


def test_a_user_who_only_searched_in_training_is_evaluated():
    train = pairs("a1 z", query=["jazz", "jazz"])
    assert measure(pairs("z1"), train, "tripartite")["recall@2"] == 1


def test_a_low_rating_is_no_test_pair():
    found = measure(pairs("a2 a9 c1", liked=[True, False, False]))
    assert (found["users"], found["users_skipped"], found["recall@2"]) == (1, 1, 1)


@pytest.mark.filterwarnings("ignore:Rows that make no edge")
@pytest.mark.parametrize("as_graph", [False, True])
def test_a_returned_item_is_no_test_pair(as_graph):
    log = pairs("a1 b1 b2 c9 a2 a9 b9").assign(amount=[1, 1, 1, 1, 2, -1, 0])
    log["timestamp"] = ["2020-01-01"] * 4 + ["2020-02-01"] * 3
    model = Recommender(weights="amount")
    holdout = Holdout.of(model.graph_of(log) if as_graph else log, TimeSplit("2020-02-01"), model)
    assert holdout.targets.lengths().tolist() == [1]


def test_an_item_rated_low_in_training_counts_as_uncollected():
    train = pairs("a1 b1 b2 a2 a3", liked=[True, True, True, False, False])
    found = measure(pairs("a2"), train)
    assert (found["hits@2"], found["ranking_score"]) == (1, 1 / 2)


@pytest.mark.parametrize("kinds", [(int, str), (str, int)])
def test_ids_match_as_numbers_or_as_text(kinds):
    train = pd.DataFrame({"user_id": [1, 2, 2], "item_id": [10, 10, 20]})
    test = pd.DataFrame({"user_id": [1, 1], "item_id": [20, 5]})
    assert measure(test.astype(kinds[1]), train.astype(kinds[0]))["recall@2"] == 0.5


def test_test_rows_change_neither_scores_nor_the_order_of_ties():
    train = pd.DataFrame({"user_id": [1, 2, 2, 2, 2], "item_id": [7, 7, -10, -2, 3]})
    expected = Recommender().fit(train).recommend([1], 3)
    holdout = Holdout(train, pd.DataFrame({"user_id": [1, 1, 8], "item_id": ["3", "x", "0"]}))
    model = Model(Diffusion(), holdout.hops)
    ((_, items, scores),) = model.engine.top_k(model.profiles(holdout.users), 3, holdout.seen)
    assert list(holdout.graph.items[items[0].tolist()]) == list(expected["item_id"].astype(str))
    assert scores[0].tolist() == list(expected["score"])


def test_weights_come_from_the_recommender():
    train, test = pairs("a1 b1 b2 b3 b3"), pairs("a3 a8")
    found = [
        Holdout(train, test, Recommender(weights=weights)).measure("diffusion", "hits@1")["hits@1"]
        for weights in (None, "count")
    ]
    assert found == [0, 1]


def test_a_graph_serves_as_training_data():
    assert measure(pairs("a2 a7"), Graph.from_log(TRAIN)) == measure(pairs("a2 a7"))


def test_clicks_keeps_the_users_with_so_many_items_on_both_sides():
    train, test = TimeSplit(days=10)(timed_log())
    sides = clicked(train), clicked(test)
    expected = {
        user
        for user in new_items(train, test)
        if all(3 <= len(side.get(user, ())) <= 5 for side in sides)
    }
    holdout = Holdout(train, test, clicks=(3, 5))
    assert set(holdout.graph.users[holdout.users.tolist()]) == expected
    assert holdout.users_skipped == test["user_id"].nunique() - len(expected)
    assert len(holdout.graph.users) == train["user_id"].nunique()


def test_a_sample_is_seeded_and_gives_its_users_own_values():
    whole = Holdout.of(timed_log(), RandomSplit(0.3))
    part = whole.sample(8, seed=1)
    assert part.users.equal(whole.sample(8, seed=1).users)
    assert not part.users.equal(whole.sample(8, seed=2).users)
    ours, all_users = (h.measure("popular", "ndcg").estimates["ndcg@10"] for h in (part, whole))
    assert list(ours.amounts) == list(all_users.amounts[torch.isin(whole.users, part.users).cpu()])


@dataclass(frozen=True)
class Spy:
    split: object = None
    calls: list = field(default_factory=list)

    def for_split(self, split, exclude_seen):
        return replace(self, split=split)

    def resolve(self, data, recommender):
        self.calls.append((self.split, data))
        return SimpleNamespace(algorithm=Popular())


def test_a_chooser_sees_the_training_rows_and_the_manner_of_the_split():
    log, split, spy = timed_log(), TimeSplit(days=10), Spy()
    holdout = Holdout.of(log, split)
    assert holdout.measure(spy).to_dict() == holdout.measure("popular").to_dict()
    [(told, rows)] = spy.calls
    assert told == split
    assert rows.equals(split(log)[0])


def test_a_chooser_is_not_handed_a_given_test_log():
    spy = Spy()
    Holdout.of(TRAIN, GivenTest(pairs("a2"))).measure(spy)
    assert spy.calls[0][0].test.empty


@pytest.mark.parametrize("test", [pairs("z1"), pairs("a1"), pairs("a"), pairs("a2")[:0]])
def test_nobody_to_evaluate_is_an_error(test):
    with pytest.raises(InputError, match="No user has both"):
        Holdout(TRAIN, test)


@pytest.mark.parametrize("clicks", [10, [50, 10], [1, 2, 3], ["a", "b"]])
def test_wrong_clicks_are_refused(clicks):
    with pytest.raises(InputError, match="clicks"):
        Holdout(TRAIN, pairs("a2"), clicks=clicks)
