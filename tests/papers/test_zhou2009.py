"""Ranking scores on MovieLens 100K, as means over ten random splits."""

import numpy as np
import pytest

from graphrec_torch import Diffusion, Popular, UserCF, load_dataset
from graphrec_torch.evaluation import Holdout, RandomSplit


@pytest.fixture(scope="module")
def holdouts(data_folder):
    log = load_dataset("ml-100k").log
    return [Holdout.of(log, RandomSplit(0.1, seed)) for seed in range(10)]


def score(holdouts, algorithm):
    return np.mean([each.measure(algorithm, "ranking_score")["ranking_score"] for each in holdouts])


@pytest.mark.parametrize(
    ("algorithm", "expected"),
    [
        (Popular(), 0.140),
        (UserCF(), 0.122),
        (Diffusion(), 0.106),
        (Diffusion(a=-0.75), 0.0822),
        (Diffusion(beta=-0.8), 0.100),  # from independent scripts; the paper prints 0.098
    ],
    ids=str,
)
def test_the_ranking_score(holdouts, algorithm, expected):
    assert score(holdouts, algorithm) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(("name", "best", "step"), [("beta", -0.8, 0.2), ("a", -0.75, 0.05)])
def test_the_optimum_is_near_the_papers(holdouts, name, best, step):
    values = best - step, best, best + step
    below, at, above = (score(holdouts, Diffusion(**{name: value})) for value in values)
    assert at < min(below, above)


def test_all_movies_are_ranked_and_the_file_has_fewer_pairs_than_the_paper_says(holdouts):
    graph, targets = holdouts[0].graph, holdouts[0].targets
    assert (len(graph.items), graph.user_item._nnz() + len(targets.indices)) == (1682, 82_520)
