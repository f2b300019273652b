import pytest

from graphrec_torch import GFCF, Blend, Diffusion, Graph, InputError, Popular, RP3Beta, tune
from graphrec_torch.evaluation import Holdout, RandomSplit
from graphrec_torch.tuning.search import Budget, search
from graphrec_torch.tuning.spaces import RANGES, Space
from tests.tuning.logs import topical_log

LOG = topical_log()


def test_the_search_finds_a_known_peak():
    def merit(variant):
        return -((variant.alpha - 0.6) ** 2) - (variant.beta - 0.25) ** 2

    found = search(merit, Space.of(RP3Beta()).at, 2, Budget(80, None, 0))
    assert (found.alpha, found.beta) == pytest.approx((0.6, 0.25), abs=0.04)


@pytest.mark.parametrize(("budget", "tried"), [((7, None), 7), ((1000, 0), 1)])
def test_the_search_keeps_to_its_budget(budget, tried):
    calls = []
    search(lambda one: calls.append(one) or 0, Space.of(RP3Beta()).at, 2, Budget(*budget, 0))
    assert len(calls) == tried


@pytest.mark.parametrize("name", [*RANGES, "blend"])
def test_every_method_can_be_tuned_and_ends_no_worse_than_it_began(name):
    choice = tune(name, LOG, "ndcg@5", trials=4, sample=150)
    assert choice.algorithm.name == name
    assert choice.algorithm == choice.table["algorithm"][0]
    assert choice.table["ndcg@5"].is_monotonic_decreasing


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


def test_trials_share_one_decomposition(monkeypatch):
    from graphrec_torch.algorithms import spectrum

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
        ("tripartite", Graph.from_log(LOG), {}, "give the log instead"),
        ("diffusion", LOG, {"trials": 0}, "trials must be a whole number of at least 1"),
        ("diffusion", LOG, {"metric": "recal"}, "A metric must be one of"),
        ("diffusion", LOG[:1], {}, "leaves no test rows"),
    ],
    ids=["popular", "graph", "trials", "metric", "one row"],
)
def test_a_mistake_is_named(algorithm, data, options, named):
    with pytest.raises(InputError, match=named):
        tune(algorithm, data, **options)
