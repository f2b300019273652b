from itertools import combinations
from math import log2
from statistics import mean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphrec_torch import Diffusion, InputError, Popular, Recommender, Tripartite, UserCF
from graphrec_torch.evaluation import Holdout, Metric, TimeSplit, evaluate, scorecard
from tests.cases import PATHS
from tests.evaluation.logs import clicked, new_items, timed_log

ALGORITHMS = st.sampled_from([Diffusion(a=-0.9), Tripartite(), Popular(), UserCF()])


def case(seed, **sizes):
    return TimeSplit(days=12)(timed_log(seed, **{"items": 70, "rows": 300} | sizes))


def lists_of(algorithm, train, users, k):
    model = Recommender(algorithm, "cpu").fit(train)
    table = model.recommend([user for user in model.graph.users if user in users], k)
    lists = table.groupby("user_id")["item_id"].agg(list)
    return {user: lists.get(user, []) for user in users}


def literal_top_k(algorithm, train, test, k):
    wanted = new_items(train, test)
    deep = lists_of(algorithm, train, wanted, max(k, 50))
    lists = {user: items[:k] for user, items in deep.items()}
    ranks = {u: [r for r, item in enumerate(lists[u], 1) if item in wanted[u]] for u in wanted}
    degree = train.drop_duplicates(["user_id", "item_id"]).item_id.value_counts()
    listed = [item for items in lists.values() for item in items]
    catalogue = {*train.item_id.dropna(), *test.item_id.dropna()}

    def dcg(ranks):
        return sum(1 / log2(rank + 1) for rank in ranks)

    at_k = {
        "hits": sum(map(len, ranks.values())),
        "recall": mean(len(ranks[u]) / len(wanted[u]) for u in wanted),
        "precision": mean(len(ranks[u]) / k for u in wanted),
        "ndcg": mean(dcg(ranks[u]) / dcg(range(1, min(k, len(wanted[u])) + 1)) for u in wanted),
        "mrr": mean(1 / ranks[u][0] if ranks[u] else 0 for u in wanted),
        "hit_rate": mean(bool(ranks[u]) for u in wanted),
        "map": mean(sum(n / r for n, r in enumerate(ranks[u], 1)) / len(wanted[u]) for u in wanted),
        "coverage": len(set(listed)) / len(catalogue),
        "novelty": mean(log2(train.user_id.nunique() / degree[item]) for item in listed),
        "personalisation": 1
        - mean(len({*one} & {*other}) / k for one, other in combinations(lists.values(), 2)),
    }
    total = sum(len(wanted[u] & {*deep[u][:cut]}) for u in wanted for cut in range(1, 51))
    return {f"{name}@{k}": value for name, value in at_k.items()} | {"hit_accumulation": total}


def literal_ranking_score(algorithm, train, test):
    model, seen = Recommender(algorithm, "cpu").fit(train), clicked(train)
    catalogue, shares = {*train.item_id.dropna(), *test.item_id.dropna()}, []
    for user, items in new_items(train, test).items():
        known = model.score(user, model.graph.items).set_index("item_id")["score"]
        scores = known.reindex(list(catalogue - seen.get(user, set())), fill_value=0)
        shares += list(scores.rank(ascending=False, method="average")[list(items)] / len(scores))
    return mean(shares)


@given(st.integers(0, 999), ALGORITHMS, st.sampled_from([1, 3, 10, 200]))
def test_top_k_metrics_equal_their_definitions(seed, algorithm, k):
    train, test = case(seed)
    expected = literal_top_k(algorithm, train, test, k)
    found = evaluate(algorithm, train, test, k=k, device="cpu")
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@given(st.integers(0, 999), ALGORITHMS)
def test_the_ranking_score_equals_its_definition(seed, algorithm):
    train, test = case(seed, users=8, rows=90)
    found = evaluate(algorithm, train, test, metrics="ranking_score", device="cpu", block_size=3)
    expected = literal_ranking_score(algorithm, train, test)
    assert found["ranking_score"] == pytest.approx(expected, abs=2e-3)  # rounding can part a tie


@given(st.integers(0, 999), ALGORITHMS, st.integers(1, 30))
def test_the_metrics_of_hits_agree_with_trec_eval(seed, algorithm, k):
    train, test = case(seed)
    wanted = new_items(train, test)
    run = {
        user: {item: float(-rank) for rank, item in enumerate(items)}
        for user, items in lists_of(algorithm, train, wanted, k).items()
    }
    judged = {user: dict.fromkeys(items, 1) for user, items in wanted.items()}
    measures = {
        f"recall.{k}",
        f"ndcg_cut.{k}",
        f"P.{k}",
        "recip_rank",
        f"map_cut.{k}",
        f"success.{k}",
    }
    pytrec_eval = pytest.importorskip("pytrec_eval")
    theirs = pytrec_eval.RelevanceEvaluator(judged, measures).evaluate(run).values()
    names = {"recall": f"recall_{k}", "ndcg": f"ndcg_cut_{k}", "precision": f"P_{k}"}
    names |= {"map": f"map_cut_{k}", "hit_rate": f"success_{k}"}
    ours = evaluate(algorithm, train, test, k=k, metrics=[*names, "mrr"], device="cpu")
    for our_name, name in (names | {"mrr": "recip_rank"}).items():
        expected = sum(user[name] for user in theirs) / len(wanted)
        assert ours[f"{our_name}@{k}"] == pytest.approx(expected)


def test_the_curve_pools_hits_over_users_for_every_k():
    train, test = case(0)
    wanted = new_items(train, test)
    lists = lists_of(Diffusion(), train, wanted, 20)
    hits = np.array([sum(len(wanted[u] & {*lists[u][:k]}) for u in wanted) for k in range(1, 21)])
    curve = evaluate("diffusion", train, test, metrics="hits@20", device="cpu").curves()
    assert list(curve["hits"]) == list(hits)
    assert list(curve["precision"]) == pytest.approx(hits / (curve["k"] * len(wanted)))
    assert list(curve["recall"]) == pytest.approx(hits / sum(map(len, wanted.values())))


@pytest.mark.parametrize("path", PATHS)
def test_every_backend_and_device_gives_the_same_metrics(path, monkeypatch):
    train, test = case(0, users=10, rows=100)
    expected = literal_top_k(Popular(), train, test, 5)
    expected["ranking_score"] = literal_ranking_score(Popular(), train, test)
    monkeypatch.setattr(scorecard, "BLOCK_ENTRIES", 120)
    holdout = Holdout(train, test, Recommender(backend=path[0], device=path[1], block_size=5))
    found = holdout.measure("popular", k=5)
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_metric_may_name_its_own_k():
    found = evaluate("popular", *case(0), k=7, metrics=["NDCG", "recall@3", "ndcg@7"])
    assert list(found.to_dict()) == ["ndcg@7", "recall@3", "users", "users_skipped"]


@pytest.mark.parametrize("text", ["recal", "recall@0", "recall@x", "recall@", "ranking_score@5"])
def test_a_wrong_metric_is_refused(text):
    with pytest.raises(InputError, match=r"recall|ranking_score"):
        Metric.parse(text)


def test_shares_are_printed_with_decimals_and_counts_without():
    shown = [Metric.parse(name).format(0.25, 0.01) for name in ("hit_rate", "map")]
    assert shown == ["0.2500 ± 0.0100"] * 2
    assert Metric.parse("hits").format(12345.0) == "12,345"
