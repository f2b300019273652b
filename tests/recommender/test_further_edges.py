"""Edge sets that the package has never heard of go wherever its own do."""

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal

from graphrec_torch import Algorithm, Graph, InputError, Recommender, evaluate
from graphrec_torch.formula.profile import ProfilePart

LOG = pd.DataFrame({"user_id": list("bbcdd"), "item_id": [1, 2, 2, 3, 4]})
FRIENDS = pd.DataFrame({"user": list("bbca"), "friend": list("cdbd")})
TAGS = pd.DataFrame({"tag": ["red", "red", "blue"], "item_id": [1, 9, 3], "weight": [1, 2, 1]})


class Friends(Algorithm):
    def formula(self, hops):
        return hops.user_user.normalized() @ hops.user_item

    def profile(self, hops):
        return [ProfilePart("users")]


class Tagged(Algorithm):
    def formula(self, hops):
        return hops.item_tag @ hops["item_tag"].T


def lists(model):
    return model.recommend()[["user_id", "item_id", "score"]].to_numpy().tolist()


def test_a_formula_walks_a_table_of_friends():
    model = Recommender(Friends(), edges={"user_user": FRIENDS}).fit(LOG)
    expected = [["a", 3, 1], ["a", 4, 1], ["b", 3, 0.5], ["b", 4, 0.5], ["c", 1, 1]]
    assert lists(model) == expected
    assert model.explain("c", 1).to_numpy().tolist() == [["c", 1]]


def test_a_new_layer_reaches_an_item_that_nobody_has_clicked():
    model = Recommender(Tagged(), edges={"item_tag": TAGS}).fit(LOG)
    assert list(model.graph.tags) == ["red", "blue"]
    assert lists(model) == [["b", 9, 2]]


def test_a_matrix_is_taken_in_the_graphs_positions_and_can_be_learned():
    friends = torch.tensor([[0, 2.0], [0, 0]])
    graph = Graph(torch.eye(2), user_user=friends)
    assert torch.equal(graph.user_user.to_dense(), friends)
    assert lists(Recommender(Friends()).fit(graph)) == [[0, 1, 1]]
    assert Friends().operator(graph, "user_user").user_user.tolist() == [2]


@pytest.mark.parametrize("algorithm", [Friends(), Tagged()], ids=str)
def test_updates_and_saved_models_keep_them(algorithm, tmp_path):
    edges = {("users", "user_user", "users"): FRIENDS, "item_tag": TAGS}
    more = pd.DataFrame({"user_id": ["A", "c"], "item_id": [0, 0]})  # both move every position
    Recommender(algorithm, edges=edges).fit(LOG).save(tmp_path / "model")
    model = Recommender.load(tmp_path / "model").partial_fit(more)
    fresh = Recommender(algorithm, edges=edges).fit(pd.concat([LOG, more]))
    assert model.graph.fingerprint() == fresh.graph.fingerprint()
    assert_frame_equal(model.recommend(), fresh.recommend())
    again = Graph.from_log(pd.concat([LOG, more])).with_edges(model.graph.further_edges())
    assert again.fingerprint() == fresh.graph.fingerprint()


def test_evaluation_keeps_them():
    test = pd.DataFrame({"user_id": ["c", "b"], "item_id": [1, 77]})
    result = evaluate(Friends(), LOG, test, metrics=["recall"], edges={"user_user": FRIENDS})
    assert result["recall@10"] == 0.5


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ({}, "walks user_user edges, and the graph has none"),
        ({"friends": FRIENDS}, "which layers"),
        ({"user_item": FRIENDS}, "comes from the log"),
        ({"user_user": FRIENDS.assign(since=1)}, "two columns of ids"),
        ({"user_user": FRIENDS.assign(weight=-1)}, "at least 0"),
        ({"user_user": np.eye(2)}, "must have shape"),
        ({("users", "device", "users"): FRIENDS}, "has its own device"),
    ],
)
def test_mistakes_are_named(edges, message):
    with pytest.raises(InputError, match=message):
        Recommender(Friends(), edges=edges).fit(LOG)
