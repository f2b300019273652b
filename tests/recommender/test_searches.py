"""Searches, against their formula written out with sets and loops."""

import re
from collections import Counter, defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from graphrec_torch import (
    InputError,
    Recent,
    Recommender,
    Search,
    Tripartite,
    UnknownIdError,
    evaluate_search,
    load_dataset,
)
from tests import literal
from tests.cases import assert_scores, assert_top_k, search_log

WORDS = ["halo", "halo 4", "Halo Reach", "gears", "gears of war", "war", "fifa12", "x"]
ROWS = [
    *[(user, "h3", "halo") for user in ("ann", "bob", "cy")],
    *[(user, "h4", "Halo 4") for user in ("ann", "bob", "dee")],
    ("dee", "h4", "halo"),
    ("eve", "h3", "my own rare words"),
    *[(user, "gow", "gears of war") for user in ("eve", "fay", "gus")],
    ("gus", "h4", None),
    ("hal", None, "zelda"),
    ("hal", "cn", "光环士官长"),
]
LOG = pd.DataFrame(ROWS, columns=["user_id", "item_id", "query"])
TITLES = pd.Series({"h3": "Halo 3", "new": "Portal Stories", "v1": "Gears Tactics"})


def pieces(text):
    line = " " + " ".join(re.findall(r"[a-z]+|\d+", text.lower())) + " "
    return {line[at : at + n] for n in (3, 4) for at in range(len(line) - n + 1)}


def literal_search(log, titles, text, settings, half_life):
    rows = log.dropna(subset=["query", "item_id"])
    ages = (log["timestamp"].max() - rows["timestamp"]) / pd.Timedelta(half_life)
    faded = (1 + (2**0.25 - 1) * ages) ** -4 if settings.recency else ages * 0 + 1
    clicks = list(zip(rows["query"].str.lower(), rows["item_id"], faded, strict=True))
    by_piece, scores = defaultdict(Counter), Counter()
    for query in log["query"].dropna():
        for piece in pieces(query):
            by_piece[piece] = Counter()
    for query, item, weight in clicks:
        for piece in pieces(query):
            by_piece[piece][item] += weight
    for item, title in titles.items():
        for piece in pieces(title):
            by_piece[piece][item] += settings.titles
    own = [(item, weight) for query, item, weight in clicks if query == text.lower()]
    for item, weight in own:
        scores[item] += len(own) * weight / sum(weight for _, weight in own)
    known = pieces(text) & set(by_piece)
    for piece in known:
        for item, weight in by_piece[piece].items():
            scores[item] += settings.backoff / len(known) * weight / (by_piece[piece].total() or 1)
    return scores


def worded_log(seed):
    log = search_log(seed, users=8, items=6, queries=len(WORDS), rows=30)
    log["query"] = log["query"].map({f"q{at}": word for at, word in enumerate(WORDS)})
    return log.assign(timestamp=pd.date_range("2011-01-01", periods=len(log), freq="9h"))


def check_formula(seed, settings, device):
    log, texts = worded_log(seed), [*WORDS, "hallo4", "tactics", "", "qqq"]
    model = Recommender(device=device).fit(log, catalog=TITLES)
    items = model.graph.items
    expected = [literal_search(log, TITLES, text, settings, "2D") for text in texts]
    expected = np.array([[scores[item] for item in items] for scores in expected], float)
    found = model.search(texts, 4, settings=settings)
    assert_top_k(found, "query", texts, "item_id", items, expected, expected < 0, 4)


@given(st.integers(0, 99), st.sampled_from([0, 1, 3]), st.sampled_from([0, 4]), st.booleans())
def test_search_equals_its_formula(seed, backoff, titles, recency):
    check_formula(seed, Search(backoff, titles, recency, half_life="2d"), "cpu")


def test_every_device_does(device):
    check_formula(0, Search(half_life="2d"), device)


@pytest.fixture(scope="module")
def model(device):
    return Recommender("popular", device).fit(LOG, catalog=TITLES)


def first(model, text, **options):
    return model.search([text], 1, **options)["item_id"].tolist()


@pytest.mark.parametrize(
    ("text", "item"),
    [("HALO ", "h3"), ("hálo-4", "h4"), ("gers of wr", "gow"), ("portal", "new"), ("士官", "cn")],
)
def test_it_finds_what_was_meant(model, text, item):
    assert first(model, text) == [item]


def test_no_text_is_an_error():
    model = Recommender().fit(LOG)
    texts = ["", " ", None, "🎮🎮", "\0\n", "\ud800", "未知", "=SUM(A1)", 7, "halo " * 100_000]
    assert set(model.search(texts)["query"]) == {texts[-1]}
    assert list(model.search([])) == ["query", "item_id", "score", "rank"]
    assert len(model.related_queries(texts)) == 2


def test_an_old_query_keeps_its_own_clicks():
    log = LOG.assign(timestamp=pd.Timestamp("2020-01-01"))
    log.loc[log["query"] == "Halo 4", "timestamp"] = pd.Timestamp("2019-01-01")
    found = Recommender().fit(log).search(["halo 4"], settings=Search(half_life="1s"))
    assert found["item_id"][0] == "h4"
    assert 3 < found["score"][0] < 4


def test_a_history_tilts_the_order(model):
    strong = Search(personal=20)
    assert first(model, "halo", user="eve", settings=strong) == ["h3"]
    assert first(model, "halo", user="dee", settings=Search(personal=0)) == ["h3"]
    plain, tilted = (model.search(["halo"], user=u).set_index("item_id") for u in (None, "dee"))
    near = literal.scores(Recommender().algorithm, model.graph)[model.graph.users.get_loc("dee")]
    factors = pd.Series(1 + near / near.max(), model.graph.items)[tilted.index]
    assert_scores(tilted["score"].to_numpy(), (plain["score"][tilted.index] * factors).to_numpy())
    assert_frame_equal(model.search(["halo"], user="who", unknown="skip"), model.search(["halo"]))
    with pytest.raises(UnknownIdError, match="who"):
        model.search(["halo"], user="who")


def test_an_explanation_sums_to_the_score(model):
    score = model.search(["halo"], 1)["score"][0]
    why = model.explain_search("halo", "h3")
    assert why["contribution"].sum() == pytest.approx(score, rel=1e-5)
    assert why.iloc[0].tolist() == ["own clicks", "halo", 3]
    assert set(why["text"][why["through"] == "title"]) == pieces("halo")


def test_related_queries_need_users_and_can_be_barred(model):
    def related(**options):
        return model.related_queries(["HALO"], **options)["query"].tolist()

    assert related() == ["Halo 4"]
    assert related(min_users=1) == ["Halo 4", "my own rare words"]
    pairs = pd.DataFrame({"source_query": ["Halo"], "query": ["halo 4"]})
    for exclude in (["halo 4"], {"halo": "halo 4"}, pairs):
        assert related(min_users=1, exclude=exclude) == ["my own rare words"]
    assert related(exclude={"gears": "halo 4"}) == ["Halo 4"]


def test_suggestions_can_be_barred():
    model = Recommender("tripartite").fit(LOG)
    assert model.suggest_queries(["cy"], 1)["query"].tolist() == ["Halo 4"]
    for exclude in (["halo 4"], {"cy": ["HALO 4"]}):
        assert "Halo 4" not in model.suggest_queries(["cy"], exclude=exclude)["query"].tolist()


def test_without_queries_or_titles_there_is_nothing_to_search():
    clicks = LOG.drop(columns="query")
    with pytest.raises(InputError, match="nothing to search"):
        Recommender().fit(clicks).search(["halo"])
    assert first(Recommender().fit(clicks, catalog=TITLES), "portal") == ["new"]


def test_queries_that_are_ids_have_no_pieces():
    model = Recommender().fit(pd.DataFrame({"user_id": 1, "item_id": [1, 2], "query": [1234, 9]}))
    assert model.search(["1234", 12345])[["query", "item_id"]].to_numpy().tolist() == [["1234", 1]]


@given(st.integers(0, 99), st.floats(0, 2), st.sampled_from([None, "count"]))
def test_tripartite_raises_the_counts_to_its_exponent(seed, exponent, weights):
    log = search_log(seed, users=8, items=6, queries=4, rows=40)
    model = Recommender(Tripartite(exponent=exponent), weights=weights).fit(log)
    graph = model.graph
    counts = pd.crosstab(log["query"], log["item_id"]).reindex(
        index=graph.queries, columns=graph.items
    )
    expected = literal.algorithm_1(graph, 2, 0.5, counts.fillna(0).to_numpy(float), exponent)[0]
    users, items = np.meshgrid(graph.users, graph.items, indexing="ij")
    found = model.score(users.ravel(), items.ravel())["score"]
    assert_scores(found.to_numpy().reshape(expected.shape), expected)


@pytest.mark.parametrize("algorithm", [Tripartite(), Recent(Tripartite(), trend=0)], ids=str)
def test_a_visitors_unseen_query_stands_for_those_like_it(algorithm):
    log = LOG.assign(timestamp=pd.date_range("2011-01-01", periods=len(LOG)))
    model = Recommender(algorithm).fit(log)
    # " ha", "hal" and " hal" are in both queries, which have 4 and 3 clicks; " 4 " is in one.
    share = 0.5**0.5 if isinstance(algorithm, Recent) else 1
    weights = {"halo": share * 3 / 4 * 4 / 7, "halo 4": share * (3 / 4 * 3 / 7 + 1 / 4)}
    plain = Recommender(Tripartite()).fit(log)
    expected = plain.recommend_for(queries=weights | {"gears of war": 1})
    assert_frame_equal(model.recommend_for(queries=["hal 4", "gears of war"]), expected)
    with pytest.warns(UserWarning, match="Skipped 1 unknown query"):
        assert model.recommend_for(queries=["qqq"]).empty


def test_the_evaluation_counts_clicks_and_keeps_unseen_queries_apart():
    test = [("x", "h3", "halo"), ("x", "h4", "halo"), ("y", "h4", "halo"), ("y", "lost", "halo")]
    test += [("y", "gow", "gears"), ("z", "gow", "qqq"), ("z", None, "halo"), ("z", "h3", None)]
    table = evaluate_search(LOG, pd.DataFrame(test, columns=LOG.columns), k=2)
    assert table.to_numpy().tolist() == [
        ["search", "all", 6, 3 / 6, 4 / 6],
        ["search", "known", 4, 2 / 4, 3 / 4],
        ["search", "unseen", 2, 1 / 2, 1 / 2],
        ["click counts", "all", 6, 2 / 6, 3 / 6],
        ["click counts", "known", 4, 2 / 4, 3 / 4],
        ["click counts", "unseen", 2, 0, 0],
    ]


def test_real_searches(data_folder):
    methods = {"search": Search(), "paper": "tripartite", "counts": Search(0, recency=False)}
    table = evaluate_search(load_dataset("bestbuy-xbox"), methods=methods)
    mrr = table.set_index(["method", "queries"])["mrr@5"]
    assert table["clicks"][0] == 10_677
    assert [mrr["paper", "all"], mrr["counts", "all"]] == pytest.approx([0.407, 0.668], abs=0.003)
    assert mrr["search", "all"] > 0.72
    assert mrr["search", "unseen"] > 0.5
