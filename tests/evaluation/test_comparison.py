import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from graphrec_torch import Diffusion, InputError, Recommender
from graphrec_torch.evaluation import Holdout, RandomSplit, TimeSplit, evaluate
from graphrec_torch.evaluation.intervals import student_bound
from tests.evaluation.logs import timed_log

LOG = timed_log(users=150, items=80, rows=1500)
BOTH = ["popular", "diffusion"]


def interval(result, metric):
    return result[f"{metric}_diff_low"], result[f"{metric}_diff_high"]


def per_user(metric):
    holdout = Holdout.of(LOG, RandomSplit())
    return [holdout.measure(name, metric).estimates[metric] for name in BOTH]


@pytest.mark.parametrize("freedom", [1, 2, 9, 100, 2_000_000])
def test_students_bound_equals_scipys(freedom):
    assert student_bound(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-5)


@pytest.mark.parametrize("metric", ["ndcg@10", "hit_accumulation"])
def test_one_split_gives_the_paired_t_interval_over_users(metric):
    theirs, ours = (estimate.amounts for estimate in per_user(metric))
    scale = len(ours) if metric == "hit_accumulation" else 1
    expected = np.array(stats.ttest_rel(ours, theirs).confidence_interval()) * scale
    assert interval(evaluate(BOTH, LOG, RandomSplit())["diffusion"], metric) == pytest.approx(
        expected, rel=1e-4
    )


def test_the_interval_of_a_pooled_metric_agrees_with_a_bootstrap_over_users():
    theirs, ours = per_user("ranking_score")
    drawn = np.random.default_rng(0).integers(0, len(ours.amounts), (5000, len(ours.amounts)))
    gaps = (ours.amounts - theirs.amounts)[drawn].sum(1) / ours.weights[drawn].sum(1)
    low, high = interval(evaluate(BOTH, LOG)["diffusion"], "ranking_score")
    assert high - low == pytest.approx(np.ptp(np.quantile(gaps, [0.025, 0.975])), rel=0.06)


def test_repeats_give_the_mean_the_spread_and_an_interval_over_splits():
    each = [evaluate(BOTH, LOG, RandomSplit(seed=seed)) for seed in (5, 6, 7)]
    theirs, ours = ([run[name]["recall@10"] for run in each] for name in BOTH)
    found = evaluate(BOTH, LOG, repeats=3, seed=5)["diffusion"]
    assert found["recall@10"] == pytest.approx(np.mean(ours))
    assert found["recall@10_std"] == pytest.approx(np.std(ours, ddof=1))
    expected = tuple(stats.ttest_rel(ours, theirs).confidence_interval())
    assert interval(found, "recall@10") == pytest.approx(expected, abs=1e-6)


def test_algorithms_of_one_kind_are_told_apart():
    algorithms = ["popular", Diffusion(), {"name": "diffusion", "a": -0.5}, "popular"]
    labels = evaluate(algorithms, LOG, metrics="hits").to_frame().index
    assert list(labels) == ["popular", "diffusion", "diffusion(a=-0.5)", "popular #4"]


def test_a_mapping_gives_the_labels():
    found = evaluate({"old": "popular", "new": Diffusion()}, LOG)
    assert found["old"] == evaluate("popular", LOG).to_dict()


@pytest.mark.parametrize("given", ["diffusion", ["diffusion"], {"diffusion": Diffusion()}])
def test_a_lone_algorithm_is_found_by_its_label_and_its_metrics_by_name(given):
    found, expected = evaluate(given, LOG), evaluate(["diffusion", "popular"], LOG)["diffusion"]
    assert found["diffusion"] == expected
    assert found["recall@10"] == expected["recall@10"]
    with pytest.raises(KeyError, match="none of diffusion, recall@10"):
        found["recall@20"]


def test_empty_lists_are_reported(monkeypatch):
    formula = Diffusion.formula
    monkeypatch.setattr(Diffusion, "formula", lambda *given: -1 * formula(*given))
    with pytest.warns(UserWarning, match=r"diffusion gave empty lists to (\d+) of \1 users"):
        found = evaluate(BOTH, LOG, block_size=40)
    assert list(found.to_frame()["empty_lists"]) == [0, found["diffusion"]["users"]]


def test_progress_only_moves_forward():
    shares = []
    evaluate(BOTH, LOG, repeats=2, block_size=40, progress=lambda at, of: shares.append(at / of))
    assert shares == sorted(set(shares))
    assert 0.9 < shares[-1] <= 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"test": TimeSplit(days=5), "repeats": 2}, "needs a random split"),
        ({"test": "random"}, "RandomSplit"),
        ({"repeats": 0}, "repeats"),
        ({"k": 0}, "k must"),
        ({"metrics": []}, "metrics is empty"),
        ({"sample": 0}, "sample"),
        ({"algorithms": []}, "nothing to evaluate"),
        ({"algorithms": Diffusion}, "takes algorithms"),
        ({"recommender": Recommender(), "threads": 1}, "threads"),
    ],
)
def test_a_mistake_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(**{"algorithms": "popular", "log": LOG} | arguments)


def test_evaluation_does_not_import_matplotlib():
    code = "import sys, graphrec_torch.evaluation; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
