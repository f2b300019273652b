"""Searches on a GPU against the CPU's, which the other files check by independent means."""

import pytest

from graphrec_torch import Auto, Recommender, tune
from tests.cases import IS_INTERPRETED, assert_same_lists, needs_gpu
from tests.tuning.logs import TUNABLE, untied_log

pytestmark = needs_gpu
pytest.importorskip("optuna")
LOG = untied_log(users=32, rows=300)  # one panel of users


def assert_same_choice(found, expected, metric):
    assert list(found.table["algorithm"]) == list(expected.table["algorithm"])
    assert list(found.table[metric]) == pytest.approx(list(expected.table[metric]), abs=1e-4)
    assert found.left_out == expected.left_out


@pytest.mark.parametrize(
    ("name", "metric"),
    [*((name, "ndcg@5") for name in TUNABLE), ("diffusion", "ranking_score")],
)
def test_every_method_is_tuned_as_on_the_cpu(name, metric, launches):
    found, expected = (
        tune(name, LOG, metric, trials=3, sample=15, recommender=recommender)
        for recommender in (Recommender(device=each, weights="weight") for each in ("cuda", "cpu"))
    )
    assert_same_choice(found, expected, metric)
    assert launches


def test_auto_chooses_and_lists_as_on_the_cpu():
    candidates = ["trending", "transitions", "rp3beta"] if IS_INTERPRETED else None
    auto = Auto("ndcg", 5, trials=8, sample=15, candidates=candidates)
    found, expected = (Recommender(auto, one, weights="weight").fit(LOG) for one in ("cuda", "cpu"))
    assert found.graph.device.type == "cuda"
    assert_same_choice(found.choice, expected.choice, "ndcg@5")
    assert_same_lists(found.recommend(), expected.recommend(), 10)
