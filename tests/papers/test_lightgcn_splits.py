"""Recall and NDCG at 20 on LightGCN's splits, against figures from independent scripts."""

import functools

import pytest

from graphrec_torch import Diffusion, Hybrid, RP3Beta, load_dataset
from graphrec_torch.evaluation import Holdout


@functools.lru_cache(1)
def holdout(name):
    dataset = load_dataset(name)
    return Holdout(dataset.log, dataset.test)


@pytest.mark.parametrize(
    ("name", "algorithm", "recall", "ndcg"),
    [
        ("gowalla", Diffusion(), 0.1862, 0.1563),
        ("gowalla", Diffusion(a=-0.75), 0.1837, 0.1554),
        ("gowalla", Hybrid(0.5), 0.1682, 0.1331),
        ("gowalla", RP3Beta(1, 0.3), 0.1780, 0.1460),
        ("yelp2018", Diffusion(), 0.0568, 0.0466),
        ("yelp2018", Diffusion(a=-0.75), 0.0652, 0.0546),
        ("yelp2018", Hybrid(0.5), 0.0684, 0.0565),
        ("yelp2018", RP3Beta(1, 0.3), 0.0645, 0.0534),
    ],
    ids=str,
)
def test_recall_and_ndcg(data_folder, name, algorithm, recall, ndcg):
    found = holdout(name).measure(algorithm, ["recall", "ndcg"], k=20)
    assert (found["recall@20"], found["ndcg@20"]) == pytest.approx((recall, ndcg), abs=0.0005)
