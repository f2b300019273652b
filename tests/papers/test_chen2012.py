"""Chen's protocol on Last.fm tags, against figures from independent scripts."""

import pytest

from graphrec_torch import (
    Adsorption,
    Blend,
    CoView,
    Diffusion,
    Popular,
    Tripartite,
    load_dataset,
    tune,
)
from graphrec_torch.evaluation import Holdout, TimeSplit


@pytest.fixture(scope="module")
def holdout(data_folder):
    return Holdout.of(load_dataset("lastfm").log, TimeSplit("2010-01-01"))


def test_the_users_and_test_pairs(holdout):
    assert (len(holdout.users), len(holdout.targets.indices)) == (568, 13_090)


@pytest.mark.parametrize(
    ("algorithm", "hits", "accumulation"),
    [
        (Popular(), 767, 21_770),
        (CoView(), 1070, 31_787),
        (Adsorption(), 1096, 31_637),
        (Diffusion(), 1135, 32_525),
        (Tripartite(1), 726, 20_997),
        (Tripartite(2), 813, 22_911),
        (Tripartite(3), 808, 22_909),
        (Blend(weights=(0.75, 0.25)), 1170, 33_830),
    ],
    ids=str,
)
def test_hits_and_their_accumulation(holdout, algorithm, hits, accumulation):
    found = holdout.measure(algorithm, ["hits@50", "hit_accumulation"])
    assert found["hits@50"] == pytest.approx(hits, rel=0.01)
    assert found["hit_accumulation"] == pytest.approx(accumulation, rel=0.01)


def test_the_blends_weights_come_from_the_training_rows(holdout):
    blend = tune("blend", holdout.train, "hit_accumulation", split=TimeSplit(share=0.2)).algorithm
    assert blend.weights == pytest.approx((0.7, 0.3), abs=0.03)
    assert holdout.measure(blend, "hit_accumulation")["hit_accumulation"] > 33_500
