"""A method from outside the package works wherever one of its own does."""

import numpy as np
import pandas as pd
import pytest

from graphrec_torch import (
    Algorithm,
    Auto,
    Blend,
    Graph,
    Hybrid,
    InputError,
    Popular,
    ProfilePart,
    Recommender,
    evaluate,
    tune,
)
from graphrec_torch.evaluation import RandomSplit
from graphrec_torch.tuning import costs
from tests.tuning.ease import EASE
from tests.tuning.logs import topical_log

LOG, SPLIT = topical_log(users=60, rows=700, topics=3), RandomSplit(0.2)
QUICK = {"trials": 6, "sample": 60, "split": SPLIT}


class Damped(Algorithm):
    """It has no space and no cost, a constructor of its own, and a rank of its own meaning."""

    def __init__(self, power=4.0, rank=1):
        self.power, self.rank = power, rank

    def formula(self, hops):
        return hops.round_trip(1, 1, self.power)


class Neighbours(Algorithm):
    def formula(self, hops):
        return hops.user_user @ hops.user_item

    def profile(self, hops):
        return [ProfilePart("users")]


def ridge_regressions(clicks, l2):
    """EASE as it is defined: each item is regressed on all the others."""
    weights = np.zeros((clicks.shape[1],) * 2)
    for item in range(len(weights)):
        others = np.arange(len(weights)) != item
        x = clicks[:, others]
        gram = x.T @ x + l2 * np.eye(x.shape[1])
        weights[others, item] = np.linalg.solve(gram, x.T @ clicks[:, item])
    return weights


def test_ease_is_served_explained_and_saved(tmp_path):
    model = Recommender(EASE(l2=20), "cpu").fit(LOG)
    graph = model.graph
    clicks = graph.to_scipy().toarray().astype(float)
    weights = ridge_regressions(clicks, 20)
    lists = model.recommend(k=3)
    users, items = graph.find("users", lists["user_id"]), graph.find("items", lists["item_id"])
    np.testing.assert_allclose(lists["score"], (clicks @ weights)[users, items], atol=1e-5)

    similar = model.similar_items([graph.items[0]], k=3)
    np.testing.assert_allclose(similar["score"], np.sort(weights[0])[:-4:-1], atol=1e-5)
    reasons = model.explain(lists["user_id"][0], lists["item_id"][0])
    assert reasons["contribution"].sum() == pytest.approx(lists["score"][0], abs=1e-5)
    model.save(tmp_path / "model")
    pd.testing.assert_frame_equal(Recommender.load(tmp_path / "model", "cpu").recommend(k=3), lists)


@pytest.mark.parametrize(
    ("start", "space"),
    [
        (EASE(l2=1e-3), None),
        (Damped, {"power": (0, 0.5), "rank": (1, 3)}),
        (Blend([Popular(), EASE(l2=20)], [1, 0]), None),
    ],
    ids=["its own space", "a given space", "in a blend"],
)
def test_it_is_tuned_and_the_figures_are_those_of_evaluate(start, space):
    choice = tune(start, LOG, space=space, **QUICK)
    (best, after), (_, before) = choice.table.to_numpy()
    assert best not in (start, Damped())
    assert after > before
    assert after == pytest.approx(evaluate(best, LOG, SPLIT, metrics="recall")["recall@10"])


def test_auto_tries_the_given_candidates_and_no_others():
    choice = Auto(candidates=[EASE, "hybrid", Damped(0.1), Neighbours], **QUICK).resolve(LOG)
    finalists = list(choice.table["algorithm"])
    assert {one.name for one in finalists} - {"blend"} == {"ease", "hybrid", "damped"}
    assert {EASE(), Hybrid(), Damped(0.1)} < set(finalists)
    assert sum(isinstance(one, EASE) for one in finalists) == 2
    assert list(choice.left_out) == ["neighbours"]


def test_auto_leaves_out_what_says_that_it_is_too_slow(monkeypatch):
    monkeypatch.setattr(costs, "SETUP", 1000)
    choice = Auto(candidates=[EASE, Popular], **QUICK).resolve(LOG)
    assert list(choice.table["algorithm"]) == [Popular()]
    with pytest.raises(InputError, match="Left out ease: It would take too long"):
        Auto(candidates=[EASE], **QUICK).resolve(LOG)


def test_with_too_few_rows_auto_uses_the_first_candidate():
    with pytest.warns(UserWarning, match="uses plain ease"):
        assert Auto(candidates=[EASE, "hybrid"]).resolve(LOG[:5]).algorithm == EASE()


@pytest.mark.parametrize("candidates", [[], "hybrid", ["hybird"], [int]], ids=str)
def test_wrong_candidates_are_refused_at_once(candidates):
    with pytest.raises(InputError):
        Auto(candidates=candidates)


@pytest.mark.parametrize("form", ["table", "matrix", "graph"])
def test_validation_keeps_further_edges(form):
    friends = pd.DataFrame({"user": np.arange(60), "friend": (np.arange(60) + 3) % 60})
    by_id = Recommender(device="cpu", edges={"user_user": friends})
    data, recommender = {
        "table": (LOG, by_id),
        "matrix": (LOG, Recommender(edges={"user_user": np.roll(np.eye(60), 3, 1)})),
        "graph": (Graph.from_log(LOG).with_edges(by_id.edges), None),
    }[form]
    choice = Auto(candidates=[Neighbours], **QUICK).resolve(data, recommender)
    expected = evaluate(Neighbours(), LOG, SPLIT, metrics="recall", recommender=by_id)["recall@10"]
    assert choice.table["recall@10"][0] == pytest.approx(expected)


def test_a_metric_of_ones_own_guides_the_search():
    def two_hits(lists):
        return lists.hits.sum(1) >= 2

    choice = Auto(two_hits, candidates=[EASE, "popular"], **QUICK).resolve(LOG)
    expected = evaluate(choice.algorithm, LOG, SPLIT, metrics=[two_hits])["two_hits@10"]
    assert choice.table["two_hits@10"][0] == pytest.approx(expected)
