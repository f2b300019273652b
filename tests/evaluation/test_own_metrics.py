from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from graphrec_torch import Auto, Blend, Diffusion, InputError, Recommender, evaluate, tune
from graphrec_torch.evaluation import FunctionMetric, Holdout, Metric, RandomSplit, scorecard
from tests.evaluation.logs import new_items, timed_log

TRAIN, TEST = RandomSplit(0.3)(LOG := timed_log(items=40))
ITEMS = LOG["item_id"].dropna().unique()
PRICES = pd.Series(np.random.default_rng(0).integers(1, 50, len(ITEMS)), ITEMS)


class Revenue(Metric):
    def __init__(self, prices, k=None):
        super().__init__(k)
        self.prices = prices

    def per_user(self, lists):
        return (lists.hits * lists.look_up(self.prices)).sum(1)


@dataclass(frozen=True)
class AtLeast(Metric):
    count: int

    def per_user(self, lists):
        return lists.hit_counts >= self.count


def misses(lists):
    return lists.k - lists.hits.sum(1).cpu().numpy()


def literal_revenues(algorithm, k):
    table = Recommender(algorithm, "cpu").fit(TRAIN).recommend(k=k)
    lists = table.groupby("user_id")["item_id"].agg(set)
    wanted = new_items(TRAIN, TEST)
    return [sum(PRICES[item] for item in wanted[u] & lists.get(u, set())) for u in wanted]


def test_a_subclass_is_averaged_over_all_blocks_and_gets_the_paired_interval(monkeypatch):
    monkeypatch.setattr(scorecard, "BLOCK_ENTRIES", 40)
    both, metrics = ["popular", "diffusion"], [Revenue(PRICES), "recall@9"]
    found = evaluate(both, TRAIN, TEST, k=4, metrics=metrics, block_size=3)["diffusion"]
    theirs, ours = (literal_revenues(name, 4) for name in both)
    assert found["revenue@4"] == pytest.approx(np.mean(ours))
    interval = found["revenue@4_diff_low"], found["revenue@4_diff_high"]
    assert interval == pytest.approx(tuple(stats.ttest_rel(ours, theirs).confidence_interval()))


def test_a_function_or_a_dataclass_is_a_metric():
    metrics = [misses, AtLeast(1), "precision", "hit_rate"]
    found = Holdout(TRAIN, TEST).measure("diffusion", metrics, k=5)
    assert found["misses@5"] == pytest.approx(5 - 5 * found["precision@5"])
    assert found["at_least@5"] == found["hit_rate@5"]


@pytest.mark.parametrize("start", [Diffusion(beta=-2), Blend(["popular", "diffusion"])], ids=str)
def test_a_search_follows_an_own_metric_in_its_direction(start):
    fewest = FunctionMetric(misses, higher_is_better=False)
    ours, precise = (tune(start, LOG, goal, 4, trials=4) for goal in (fewest, "precision"))
    assert ours.table["misses@4"].is_monotonic_increasing
    assert ours.table["misses@4"][0] == pytest.approx(4 - 4 * precise.table["precision@4"][0], 0.01)
    assert "misses@4" in ours.report()


@pytest.mark.exhaustive
def test_auto_takes_an_own_metric():
    choice = Auto(Revenue(PRICES, k=3), trials=1).resolve(LOG)
    assert choice.table["revenue@3"].is_monotonic_decreasing
    assert len(choice.table) > 2


@pytest.mark.parametrize(
    ("metrics", "cause"),
    [
        (lambda lists: lists.hits, "one number for each user"),
        (lambda lists: lists.hits.sum(), "one number for each user"),
        (Revenue(PRICES[:3]), "revenue@10 came to nan"),
        ([AtLeast(1), AtLeast(2)], "Two different metrics are called at_least@10"),
        ([Revenue(PRICES), Revenue(PRICES * 2)], "Two different metrics"),
        (Revenue, r"Revenue\(\), not its class"),
    ],
)
def test_a_faulty_metric_is_refused(metrics, cause):
    with pytest.raises(InputError, match=cause):
        evaluate("popular", TRAIN, TEST, metrics=metrics)
