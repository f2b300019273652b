from statistics import median

import numpy as np
import optuna
import pytest

from graphrec_torch import (
    GFCF,
    Algorithm,
    Blend,
    Diffusion,
    Graph,
    InputError,
    Popular,
    RP3Beta,
    tune,
)
from graphrec_torch.evaluation import Holdout, RandomSplit, evaluate
from graphrec_torch.tuning import parameters
from graphrec_torch.tuning.search import Budget, search
from graphrec_torch.tuning.spaces import SearchSpace
from tests.tuning.logs import TUNABLE, topical_log

LOG = topical_log()


def test_the_search_finds_a_known_peak():
    def objective(variant):
        return -((variant.alpha - 0.6) ** 2) - (variant.beta - 0.25) ** 2

    found = search(objective, SearchSpace.of(RP3Beta()).at, 2, Budget(80, None, 0))
    assert (found.alpha, found.beta) == pytest.approx((0.6, 0.25), abs=0.04)


def test_the_global_trials_close_in_on_the_peak():
    tried = []
    search(lambda x: tried.append(x) or -abs(x - 0.3), lambda at: at[0], 1, Budget(100, None, 0))
    assert median(abs(x - 0.3) for x in tried[20:40]) < 0.1


def test_the_centre_of_two_peaks_is_not_taken_for_a_peak():
    def height(x):
        return float(abs(x - 0.5) > 0.3)

    for seed in range(4):
        assert height(search(height, lambda at: at[0], 1, Budget(20, None, seed)))


@pytest.mark.parametrize(("budget", "tried"), [((7, None), 7), ((1000, 0), 1)])
def test_the_search_keeps_to_its_budget(budget, tried):
    calls = []
    search(lambda one: calls.append(one) or 0, SearchSpace.of(RP3Beta()).at, 2, Budget(*budget, 0))
    assert len(calls) == tried


@pytest.mark.parametrize("name", TUNABLE)
def test_every_method_can_be_tuned_and_ends_no_worse_than_it_began(name):
    split, start = RandomSplit(0.2), Algorithm.from_config(name)
    choice = tune(name, LOG, "ndcg@5", trials=4, sample=150, split=split)
    holdout, table = Holdout.of(LOG, split), dict(choice.table.to_numpy())
    assert choice.algorithm.name == name
    assert start in table
    assert table == pytest.approx({it: holdout.measure(it, "ndcg@5")["ndcg@5"] for it in table})
    assert table[choice.algorithm] >= table[start]


@pytest.mark.parametrize("metric", ["recall@5", "ranking_score"])
def test_a_good_start_outlasts_a_search_that_went_wrong(monkeypatch, metric):
    monkeypatch.setattr(parameters, "best_variant", lambda *_: RP3Beta(beta=4))
    assert tune(RP3Beta(), LOG, metric, sample=150).algorithm == RP3Beta()


def test_a_splits_own_seed_is_kept():
    table = tune("hybrid", LOG, trials=1, sample=120, split=RandomSplit(seed=7)).table
    first, value = table.iloc[0]
    assert value == pytest.approx(evaluate(first, LOG, RandomSplit(seed=7))["recall@10"])


@pytest.mark.parametrize(("metric", "sign"), [("recall@5", 1), ("ranking_score", -1)])
@pytest.mark.parametrize(
    "start", [RP3Beta(beta=4), Blend([Diffusion(), Popular()], [0, 1])], ids=["rp3beta", "blend"]
)
def test_tuning_a_poor_start_helps_on_rows_that_it_never_saw(start, metric, sign):
    holdout = Holdout.of(LOG, RandomSplit(0.2))
    tuned = tune(start, holdout.train, metric, trials=10, sample=150).algorithm
    before, after = (holdout.measure(one, metric)[metric] for one in (start, tuned))
    assert sign * (after - before) > 0.05


def test_progress_hears_of_each_trial():
    heard = []
    tune("hybrid", LOG, trials=3, sample=50, progress=lambda *counts: heard.append(counts))
    assert heard == [(1, 3), (2, 3), (3, 3)]


def test_optuna_announces_the_users_studies_but_not_ours(caplog, monkeypatch):
    monkeypatch.setattr(optuna.logging.get_logger("optuna"), "propagate", True)
    search(abs, lambda at: at[0], 1, Budget(2, None, 0))
    assert not caplog.messages
    optuna.create_study(study_name="mine")
    assert "mine" in caplog.text


def test_trials_share_one_decomposition(monkeypatch):
    from graphrec_torch.formula import spectrum

    ranks, decompose = [], spectrum._decompose
    monkeypatch.setattr(
        spectrum, "_decompose", lambda hops, rank: ranks.append(rank) or decompose(hops, rank)
    )
    tune(GFCF(rank=8), LOG, trials=8, sample=50)
    assert ranks == [64]


@pytest.mark.parametrize(
    ("algorithm", "data", "options", "named"),
    [
        ("popular", LOG, {}, "popular has no parameters to tune"),
        ("tripartite", Graph(*[np.eye(3)] * 3), {}, "give the log instead"),
        ("diffusion", LOG, {"trials": 0}, "trials must be a whole number of at least 1"),
        ("diffusion", LOG, {"metric": "recal"}, "A metric must be one of"),
        ("diffusion", LOG, {"split": "time"}, "Give a split such as"),
        ("diffusion", LOG[:1], {}, "leaves no test rows"),
    ],
    ids=["popular", "graph", "trials", "metric", "split", "one row"],
)
def test_a_mistake_is_named(algorithm, data, options, named):
    with pytest.raises(InputError, match=named):
        tune(algorithm, data, **options)
