"""What guides a search, against plain evaluations of the same cut."""

from statistics import fmean

import pytest

from graphrec_torch import Blend, ChebyCF, Diffusion, Popular, Recommender, RP3Beta
from graphrec_torch.evaluation import Metric, RandomSplit, evaluate
from graphrec_torch.tuning import blending, objectives
from graphrec_torch.tuning.folds import TrainingData
from graphrec_torch.tuning.spaces import SearchSpace
from graphrec_torch.tuning.validation import Validation
from tests.tuning.logs import topical_log

LOG, SPLIT = topical_log(), RandomSplit(0.2)
each_metric = pytest.mark.parametrize("metric", ["recall@8", "ranking_score"])


def validation(metric):
    return Validation.of(
        TrainingData.of(LOG, Recommender(device="cpu")), SPLIT, Metric.parse(metric), 150, 0
    )


def expected(algorithm, metric):
    if metric == "ranking_score":
        return -evaluate(algorithm, LOG, SPLIT, metrics=metric)[metric]
    around = [f"recall@{k}" for k in (4, 6, 8, 10, 12)]
    found = evaluate(algorithm, LOG, SPLIT, metrics=around)
    return fmean(found[name] for name in around)


@each_metric
@pytest.mark.parametrize("variant", [RP3Beta(beta=0.6), ChebyCF(rank=8, beta=0.1)], ids=str)
def test_a_variants_objective_is_its_metric_with_higher_being_better(variant, metric):
    objective = objectives.of_variants(
        validation(metric), SearchSpace.of(variant, {"beta": (0, 0.9)})
    )
    assert objective(variant) == pytest.approx(expected(variant, metric), abs=0.003)


class Reversed(ChebyCF):
    def formula(self, hops):
        return super().formula(hops) @ hops.user_item.T.degree(-2)


@pytest.mark.parametrize(
    ("variant", "space"),
    [
        (ChebyCF(order=2, rank=8), {"order": [2, 8]}),
        (ChebyCF(rank=8, beta=-2, gamma=0), {"beta": (-2, 2)}),
        (ChebyCF(rank=5), {"rank": (2, 9)}),
        (Reversed(rank=8), {"phi": (1, 2)}),
    ],
    ids=["order", "beta", "rank", "subclass"],
)
def test_what_the_precomputed_terms_do_not_cover_is_measured_in_full(variant, space):
    objective = objectives.of_variants(validation("recall@8"), SearchSpace.of(variant, space))
    assert objective(variant) == pytest.approx(expected(variant, "recall@8"))


@each_metric
def test_a_blends_objective_is_its_metric_with_higher_being_better(metric):
    blend = Blend([Diffusion(), RP3Beta(beta=1)], [0.1, 0.9])
    objective = objectives.of_blends(validation(metric), blend.members)
    assert objective(blend) == pytest.approx(expected(blend, metric), abs=0.003)


@pytest.mark.parametrize(
    ("best_share", "chosen"),
    [(0.3, Blend([Diffusion(), Popular()], [0.959, 0.0411])), (0, Diffusion())],
    ids=["helps", "harms"],
)
def test_a_blend_grows_from_the_best_member_by_what_helps(monkeypatch, best_share, chosen):
    scales = {RP3Beta(): 1, Popular(): 10, Diffusion(): 1}

    def objective(blend):
        pairs = zip(blend.members, blend.weights, strict=True)
        parts = {member: weight * scales[member] for member, weight in pairs}
        popular, harmful = (parts.get(it, 0) / sum(parts.values()) for it in (Popular(), RP3Beta()))
        return 2 - abs(popular - best_share) - harmful

    monkeypatch.setattr(objectives, "of_blends", lambda *_: objective)
    monkeypatch.setattr(blending, "typical_score", lambda _, member: scales[member])
    assert blending.greedy_blend(None, list(scales)) == chosen
