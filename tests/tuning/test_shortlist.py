"""The quick estimates against the methods' formulas written literally."""

import numpy as np
import pandas as pd
import pytest
import torch

from graphrec_torch import Blend, ChebyCF, Diffusion, Hybrid, Popular, Recommender, Tripartite
from graphrec_torch.algorithms.chebycf import BETA_NODES, Terms
from graphrec_torch.evaluation import Holdout, Metric, RandomSplit
from graphrec_torch.tuning.shortlist import Shortlist, blend_scorer
from tests import literal
from tests.tuning.logs import topical_log


@pytest.fixture(scope="module")
def fold(device):
    recommender = Recommender(device=device, weights="count")
    holdout = Holdout.of(topical_log(), RandomSplit(0.2), recommender)
    return holdout.sample(20, seed=0) if device == "cuda" else holdout  # it may be emulated


def candidates_of(shortlist):
    return shortlist.fold.hops, shortlist.fold.users, shortlist.items.clamp(min=0)


def literal_scores(algorithm, shortlist):
    fold = shortlist.fold
    scores = literal.scores(algorithm, fold.graph)[fold.users.cpu()]
    return np.take_along_axis(scores, shortlist.items.cpu().numpy(), 1)


def test_candidates_are_the_generators_best_in_turn_without_repeats(fold):
    generators = [Diffusion(), Popular()]
    lists = [Shortlist(fold, [generator], 12).items.tolist() for generator in generators]
    expected = [
        list(dict.fromkeys(item for pair in zip(*own, strict=True) for item in pair))[:12]
        for own in zip(*lists, strict=True)
    ]
    assert Shortlist(fold, generators, 12).items.tolist() == expected


@pytest.mark.parametrize(("beta", "tolerance"), [(BETA_NODES[1], 1e-4), (-0.3, 0.01), (0.3, 0.01)])
@pytest.mark.parametrize("order", [3, 8])
def test_chebycfs_terms_are_the_formulas_up_to_a_factor_a_user(fold, order, beta, tolerance):
    shortlist = Shortlist(fold, [Diffusion()], 20)
    variant = ChebyCF(order, phi=3, rank=8, alpha=0.7, beta=beta, gamma=0.2)
    found = Terms(order, [4, 8, 16], *candidates_of(shortlist))(variant).cpu().numpy()
    found, expected = (
        scores / np.linalg.norm(scores, axis=1, keepdims=True)
        for scores in (found, literal_scores(variant, shortlist))
    )
    np.testing.assert_allclose(found, expected, atol=tolerance)


def test_chebycfs_terms_keep_each_component_to_itself():
    rng = np.random.default_rng(0)
    parts = [
        pd.DataFrame(rng.integers(0, size, (6 * size, 2)) + 100 * n, columns=["user_id", "item_id"])
        for n, size in enumerate([30, 20, 7])
    ]
    fold = Holdout.of(pd.concat(parts), RandomSplit(0.2), Recommender(device="cpu"))
    shortlist = Shortlist(fold, [Diffusion(), Popular()], 30)
    scores, listed = Terms(3, [4, 8], *candidates_of(shortlist)), shortlist.items.numpy() >= 0
    for rank in (4, 8):
        variant = ChebyCF(3, rank=rank, alpha=0.7, beta=BETA_NODES[1])
        found, expected = (
            part / np.linalg.norm(part, axis=1, keepdims=True)
            for part in (
                scores(variant).numpy() * listed,
                literal_scores(variant, shortlist) * listed,
            )
        )
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_member_scores_are_the_blends(fold):
    members = [Hybrid(), Tripartite(), Popular()]
    shortlist, blend = Shortlist(fold, members, 20), Blend(members[:2], [0.3, 0.7])
    found = blend_scorer(members, fold, shortlist.items.clamp(min=0))(blend).cpu()
    np.testing.assert_allclose(found, literal_scores(blend, shortlist), atol=1e-6)


def test_a_shortlist_wider_than_the_unseen_items_measures_exactly(fold):
    shortlist = Shortlist(fold, [Popular(), Hybrid()], 90)
    assert (shortlist.items == -1).any()
    scores = torch.tensor(literal_scores(Hybrid(), shortlist), device=shortlist.items.device)
    found = shortlist.judge(scores, [Metric.parse("ndcg@90")])["ndcg@90"]
    assert found == pytest.approx(fold.measure(Hybrid(), "ndcg@90")["ndcg@90"], abs=1e-4)
