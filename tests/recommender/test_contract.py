"""One contract for every call, algorithm, backend, device and block size."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import graphrec_torch
from graphrec_torch import (
    GFCF,
    Adsorption,
    Attributes,
    Blend,
    ChebyCF,
    CoView,
    Diffusion,
    Hybrid,
    InputError,
    Neighbors,
    Popular,
    Recent,
    Recommender,
    RP3Beta,
    Transitions,
    Trending,
    Tripartite,
    UnknownIdError,
    UserCF,
)
from graphrec_torch.formula.registry import CLASSES
from tests import literal
from tests.cases import PATHS, assert_top_k, is_emulated, search_log

ALGORITHMS = [
    Diffusion(),
    Diffusion(beta=-0.8, a=-0.75),
    Tripartite(),
    Popular(),
    UserCF(),
    CoView(),
    CoView(min_count=2, top_n=4, hops=2),
    Adsorption(rounds=2),
    Hybrid(),
    RP3Beta(),
    GFCF(rank=5),
    ChebyCF(order=3, rank=5, gamma=0.2),
    Blend(weights=(0.75, 0.25)),
    Trending(share=0.3),
    Recent(share=0.3),
    Transitions(),
    Attributes(),
    Neighbors(CoView(), n=4),
]
LOG = search_log()
LOG["liked"] = np.arange(len(LOG)) % 11 > 0
LOG["timestamp"] = pd.date_range("2011-01-01", periods=len(LOG), freq="h")
CATALOG = pd.DataFrame({"item_id": LOG["item_id"].dropna().unique()})
CATALOG["tags"] = [f"a{row % 4}|b{row % 7}" for row in range(len(CATALOG))]
NO_MEANING = {
    "similar_items": {"popular", "trending"},
    "explain": {"popular", "trending", "user_cf"},
    "suggest_queries": {one.name for one in ALGORITHMS} - {"tripartite", "blend"},
}


class Case:
    """A fitted model beside the literal answers."""

    def __init__(self, algorithm, path, log=LOG, **settings):
        self.algorithm, (self.backend, self.device) = algorithm, path
        self.model = self.new(**settings).fit(log)
        self.graph = self.model.graph
        self.users, self.items = list(self.graph.users), self.graph.items
        self.scores = literal.scores(algorithm, self.graph)
        self.seen = literal.dense(self.graph) + literal.dense(self.graph, "rejected") > 0

    def new(self, **settings):
        catalog = CATALOG if self.algorithm.name == "attributes" else None
        return Recommender(
            self.algorithm, self.device, backend=self.backend, catalog=catalog, **settings
        )

    def check(self, table, k, users=None, barred=None):
        rows = self.graph.users.get_indexer(users := users or self.users)
        barred = (self.seen if barred is None else barred)[rows]
        assert_top_k(table, "user_id", users, "item_id", self.items, self.scores[rows], barred, k)

    def refuses(self, call, *arguments):
        if self.algorithm.name not in NO_MEANING[call]:
            return False
        with pytest.raises(InputError, match=f"{call} has no meaning for {self.algorithm.name}"):
            getattr(self.model, call)(*arguments)
        return True


@pytest.fixture(scope="module", params=PATHS)
def path(request):
    return request.param


@pytest.fixture(scope="module", params=ALGORITHMS, ids=lambda algorithm: algorithm.name)
def algorithm(request):
    return request.param


def cases():
    """Every path, algorithm and block size. Emulation cuts blocks for the blend alone."""
    for path, algorithm, size in product(PATHS, ALGORITHMS, [None, 17]):
        if not size or algorithm.name == "blend" or not is_emulated(*path.values):
            name = f"{f'blocks-of-{size}' if size else 'planned'}-{algorithm.name}-{path.id}"
            yield pytest.param((algorithm, *path.values, size), id=name, marks=path.marks)


@pytest.fixture(scope="module", params=list(cases()))
def case(request):
    algorithm, path, size = request.param
    return Case(algorithm, path, block_size=size)


def test_every_algorithm_is_under_this_contract():
    offered = {
        kind
        for kind in CLASSES.values()
        if hasattr(graphrec_torch, kind.__name__) and kind.name != "trained"
    }
    assert {type(algorithm) for algorithm in ALGORITHMS} == offered


@pytest.mark.parametrize("k", [3, 1000])
def test_lists_are_the_best_unseen_positive_scores(case, k):
    table = case.model.recommend(k=k)
    assert list(table) == ["user_id", "item_id", "score", "rank"]
    case.check(table, k)


@pytest.mark.parametrize(
    "settings",
    [{"side": "item"}, {"side": "user"}, {"block_size": 1}, {"weights": "count"}],
    ids=str,
)
def test_every_plan_and_weighting_gives_the_literal_lists(algorithm, path, settings):
    case = Case(algorithm, path, **settings)
    users, allowed = case.users[:9], case.items[::2]
    barred = case.seen | ~case.items.isin(allowed)
    case.check(case.model.recommend(users, k=4, items=allowed), 4, users, barred)


def test_barred_items_go_before_the_cut(case):
    exclude = {"u1": ["v2", "v4", "never heard of"], "u3": "v0", "nobody": ["v1"]}
    barred = case.seen | ~case.items.isin(case.items[:20])
    for user, item in [("u1", "v2"), ("u1", "v4"), ("u3", "v0")]:
        barred[case.users.index(user), case.items.get_loc(item)] = True
    case.check(case.model.recommend(k=3, items=case.items[:20], exclude=exclude), 3, barred=barred)


def test_seen_items_come_back_only_on_request(case):
    barred = np.tile(case.items == "v0", (len(case.users), 1))
    case.check(case.model.recommend(k=3, exclude_seen=False, exclude=["v0"]), 3, barred=barred)


def test_users_come_in_the_order_asked_twice_singly_or_not_at_all(case):
    singly = {user: case.model.recommend([user], k=3) for user in ("u7", "u2")}
    case.check(singly["u7"], 3, ["u7"])
    expected = pd.concat([singly["u7"], singly["u2"], singly["u7"]], ignore_index=True)
    pd.testing.assert_frame_equal(case.model.recommend(["u7", "u2", "u7"], k=3), expected)
    pd.testing.assert_frame_equal(case.model.recommend([]), expected[:0])


def test_an_unknown_user_is_an_error_or_skipped_or_given_popular_items(case):
    with pytest.raises(UnknownIdError, match="user 'zed'"):
        case.model.recommend(["u1", "zed"])
    case.check(case.model.recommend(["zed", "u1"], k=3, unknown="skip"), 3, ["u1"])
    table = case.model.recommend(["zed", "u1"], k=3, unknown="popular")
    popular = np.argsort(-literal.dense(case.graph).sum(0), kind="stable")[:3]
    assert list(table["item_id"][:3]) == list(case.items[popular])
    case.check(table[3:], 3, ["u1"])


def test_padding_is_popular_unseen_and_marked(case):
    degrees = literal.dense(case.graph).sum(0)
    table = case.model.recommend(k=25, fill="popular")
    case.check(table[~table["filled"]], 25)
    for (_, rows), seen in zip(table.groupby("user_id", sort=False), case.seen, strict=True):
        own = set(rows["item_id"][~rows["filled"]])
        order = np.argsort(-degrees, kind="stable")
        spare = [case.items[i] for i in order if degrees[i] and not seen[i]]
        padding = [item for item in spare if item not in own][: 25 - len(own)]
        assert list(rows["item_id"][len(own) :]) == padding
        assert list(rows["rank"]) == list(range(1, len(rows) + 1))


def test_shuffled_rows_give_the_same_output(case):
    again = case.new(block_size=case.model.settings.block_size).fit(
        LOG.sample(frac=1, random_state=1)
    )
    if case.device == "cpu":
        pd.testing.assert_frame_equal(again.recommend(), case.model.recommend(), check_exact=True)
    case.check(again.recommend(), 10)


def test_a_visitor_with_a_users_history_gets_that_users_list(case):
    rows = LOG[LOG["user_id"] == "u2"]
    items, queries = rows["item_id"][rows["liked"]].dropna(), rows["query"].dropna().str.upper()
    with pytest.warns(UserWarning, match="Skipped 1 unknown item, such as 'new'"):
        table = case.model.recommend_for([*items, "new"], queries, k=4)
    user = case.users.index("u2")
    expected = case.scores[[user]]
    if case.algorithm.name == "user_cf":  # to a visitor, that user is one more neighbour
        clicks = literal.dense(case.graph)
        expected = literal.user_cf(clicks, clicks[[user]], leave_out_self=False)
    barred = [case.items.isin(items)]
    assert_top_k(table.assign(who=0), "who", [0], "item_id", case.items, expected, barred, 4)


def test_another_log_with_a_users_rows_gets_that_users_list(case):
    rows = LOG[LOG["user_id"].isin(["u2", "u5", "u11"])]
    case.check(case.model.recommend(k=4, history=rows), 4, ["u2", "u5", "u11"])


def test_similar_items_are_rows_of_the_item_matrix(case):
    if not case.refuses("similar_items", ["v1"]):
        expected, itself = (
            literal.item_matrix(case.algorithm, case.graph),
            np.eye(len(case.items)) > 0,
        )
        table, items = case.model.similar_items(k=4), case.items
        assert_top_k(table, "source_item_id", list(items), "item_id", items, expected, itself, 4)


def test_suggested_queries_go_on_from_the_scores_through_users(case):
    if not case.refuses("suggest_queries", ["u1"]):
        searches = literal.dense(case.graph, "user_query")
        expected = case.scores @ literal.norm(literal.dense(case.graph).T) @ literal.norm(searches)
        table, queries = case.model.suggest_queries(k=3, min_users=1), case.graph.queries
        assert_top_k(table, "user_id", case.users, "query", queries, expected, searches > 0, 3)


def test_pair_scores_keep_every_sign(case):
    rows, columns = np.random.default_rng(0).integers(0, case.scores.shape, (200, 2)).T
    table = case.model.score(case.graph.users[rows], case.items[columns])
    assert list(table["item_id"]) == list(case.items[columns])
    limit = 1e-5 * case.scores.max()
    np.testing.assert_allclose(table["score"], case.scores[rows, columns], rtol=0, atol=limit)


def test_contributions_come_from_the_history_and_sum_to_the_score(case):
    if not case.refuses("explain", "u2", "v1"):
        user = case.users.index("u2")
        item = np.where(case.seen[user], -1, case.scores[user]).argmax()
        table = case.model.explain("u2", case.items[item])
        assert table["contribution"].sum() == pytest.approx(case.scores[user, item], rel=1e-4)
        assert table["contribution"].is_monotonic_decreasing
        for column in table.columns.drop(["contribution", "attribute"], errors="ignore"):
            assert set(table[column].dropna()) <= set(LOG[column][LOG["user_id"] == "u2"])


def test_adding_rows_equals_a_fresh_fit(case):
    model = case.new().fit(LOG[:25]).partial_fit(LOG[25:90]).partial_fit(LOG[90:])
    assert model.graph.fingerprint() == case.graph.fingerprint()
    case.check(model.recommend(k=3), 3)


def test_a_saved_model_opens_whole_on_a_cpu(case, tmp_path):
    case.model.save(tmp_path / "model")
    model = Recommender.load(tmp_path / "model", device="cpu")
    assert (model.algorithm, model.settings) == (case.algorithm, case.model.settings)
    assert model.graph.fingerprint() == case.graph.fingerprint()
    case.check(model.recommend(k=3), 3)


def test_equal_scores_go_to_the_popular_item_and_then_the_earlier(algorithm, path):
    # Items 1 to 70 are alike to "me", and to each other, but for a stranger's click on 0 and 71.
    rows = [("me", 99, "q"), *(("other", item, "q") for item in [99, *range(1, 71)])]
    rows += [("stranger", item, None) for item in (0, 71)]
    log = pd.DataFrame(rows, columns=["user_id", "item_id", "query"]).assign(timestamp=0)
    # Under emulation, the item side's matrix takes seconds to build.
    for side in ("user", "item")[: 1 if is_emulated(path) and algorithm != Diffusion() else 2]:
        model = Recommender(algorithm, path[1], backend=path[0], side=side)
        model.fit(log, catalog=log[["item_id"]].assign(kind="any"))
        table = model.recommend(["me"], k=40, items=range(1, 71))
        assert table["score"].nunique() <= 1
        assert list(table["item_id"]) == list(range(1, len(table) + 1))
    log.loc[len(log)] = ("stranger", 65, None, 0)
    model = Recommender(Diffusion(), path[1], backend=path[0]).fit(log)
    assert list(model.recommend(["me"], k=3)["item_id"]) == [65, 1, 2]


def test_a_user_who_has_seen_everything_gets_no_rows(algorithm, path):
    log = pd.DataFrame(
        {"user_id": ["a", "a", "b"], "item_id": [1, 2, 1], "query": "q", "timestamp": 0}
    )
    model = Recommender(algorithm, path[1], backend=path[0])
    model.fit(log, catalog=log[["item_id"]].assign(kind="any"))
    assert model.recommend(["a"], k=5, fill="popular").empty
