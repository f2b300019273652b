"""What the calls accept and refuse, whatever the algorithm."""

import numpy as np
import pandas as pd
import pytest
import torch

from graphrec_torch import CoView, Diffusion, InputError, Recommender, Tripartite, UnknownIdError
from tests import literal
from tests.cases import search_log


@pytest.fixture(scope="module")
def model():
    return Recommender(Diffusion(), "cpu").fit(search_log())


def test_a_visitors_weights_scale_their_items(model):
    items, matrix = model.graph.items, literal.item_matrix(Diffusion(), model.graph)
    table = model.recommend_for({"v1": 3, "v5": 0.5}, k=100).set_index("item_id")
    expected = pd.Series(3 * matrix[items.get_loc("v1")] + 0.5 * matrix[items.get_loc("v5")], items)
    np.testing.assert_allclose(table["score"], expected[table.index], rtol=1e-5)
    assert set(table.index) == set(items[expected > 0]) - {"v1", "v5"}
    pd.testing.assert_frame_equal(model.recommend_for(["v1", "v1"]), model.recommend_for("v1"))


def test_exclusions_as_a_table_equal_those_as_a_mapping(model):
    first = model.recommend(k=1)
    table = model.recommend(k=1, exclude=first)
    assert table.merge(first, on=["user_id", "item_id"]).empty
    mapping = dict(zip(first["user_id"], first["item_id"], strict=True))
    pd.testing.assert_frame_equal(table, model.recommend(k=1, exclude=mapping))


def test_numbers_find_ids_that_were_read_as_text():
    log = pd.DataFrame({"user_id": ["7", "7", "007", "007"], "item_id": ["1", "2", "2", "3"]})
    table = Recommender().fit(log).recommend([7], items=[1, 3])
    assert table[["user_id", "item_id"]].to_numpy().tolist() == [["7", "3"]]


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda model: model.recommend(k=0), "k must be a whole number of at least 1"),
        (lambda model: model.recommend(fill="random"), "fill must be one of"),
        (lambda model: model.recommend(unknown="ignore"), "unknown must be one of"),
        (lambda model: model.recommend_for({"v1": -1}), "weight of 'v1'"),
        (lambda model: model.score(["u1", "u2"], ["v1"] * 3), "do not make pairs"),
        (lambda model: Recommender().recommend(), "Call fit"),
    ],
)
def test_a_wrong_argument_is_named(model, call, named):
    with pytest.raises(InputError, match=named):
        call(model)


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.recommend(items=["v1", "gone"]),
        lambda model: model.similar_items(["gone"]),
        lambda model: model.explain("u1", "gone"),
        lambda model: model.score("u1", ["v1", "gone"]),
    ],
)
def test_an_unknown_item_is_named(model, call):
    with pytest.raises(UnknownIdError, match="item 'gone'"):
        call(model)


def test_a_failed_update_leaves_the_model_as_it_was():
    model = Recommender(Tripartite()).fit(search_log())
    expected = model.recommend()
    with pytest.raises(InputError):
        model.partial_fit(pd.DataFrame({"user_id": ["new", "u1"], "item_id": [1e18, 2]}))
    pd.testing.assert_frame_equal(model.recommend(), expected, rtol=1e-5)


def test_short_and_empty_lists_are_counted(model):
    listing = model.recommendations(k=22)
    lengths = listing.to_frame().groupby("user_id").size()
    assert 0 < listing.tally.short == (lengths < 22).sum()
    assert listing.tally.empty == len(model.graph.users) - len(lengths)


def test_a_folder_of_parts_resumes_and_refuses_other_requests(model, tmp_path):
    folder = f"{tmp_path / 'parts'}/"
    model.recommendations().write(folder, part_size=7)
    (tmp_path / "parts" / "part-00002.parquet").unlink()
    tally = model.recommendations().write(folder, part_size=7)
    assert (tally.lists, tally.resumed) == (7, len(model.graph.users) - 7)
    pd.testing.assert_frame_equal(pd.read_parquet(folder), model.recommend(), rtol=1e-5)
    others = [
        model.recommendations(k=3),
        model.recommendations(exclude=["v1"]),
        model.recommendations(exclude=model.recommend(["u1"], k=1)),
        model.recommendations(model.graph.users[::-1]),
        model.recommendations(fill="popular"),
        Recommender(Diffusion(a=0.1)).fit(search_log()).recommendations(),
        Recommender().fit(search_log()[:-20]).recommendations(),
    ]
    for other in others:
        with pytest.raises(InputError, match="another run"):
            other.write(folder, part_size=7)


def test_asking_for_nobody_still_writes_the_columns(model, tmp_path):
    for name in ("none.parquet", "parts/"):
        model.recommendations([]).write(f"{tmp_path}/{name}")
        assert list(pd.read_parquet(tmp_path / name)) == ["user_id", "item_id", "score", "rank"]


@pytest.mark.parametrize(
    "options",
    [
        {"exclude": [("u1", "v1")]},
        {"exclude": pd.Series({"u1": ["v1"]})},
        {"items": pd.DataFrame({"item_id": ["v1"], "price": [2]}), "unknown": "skip"},
    ],
)
def test_ids_in_another_shape_are_refused_rather_than_ignored(model, options):
    with pytest.raises(InputError, match="list of ids"):
        model.recommend(**options)


def test_value_counts_are_a_weighted_history(model):
    counts = pd.Series(["v1", "v1", "v5"], name="item_id").value_counts()
    pd.testing.assert_frame_equal(model.recommend_for(counts), model.recommend_for(dict(counts)))


def test_counts_added_to_a_matrix_add_up():
    model = Recommender(weights="count").fit(torch.tensor([[3.0, 1], [1, 0]]))
    model.partial_fit(pd.DataFrame({"user_id": [0, 1, 1], "item_id": [0, 1, 1]}))
    assert literal.dense(model.graph).tolist() == [[4, 1], [1, 2]]


@pytest.mark.parametrize("relatedness", ["cosine", "product"])
def test_coview_lists_nothing_where_no_two_items_share_a_user(relatedness):
    log = pd.DataFrame({"user_id": range(780), "item_id": np.repeat(range(40), range(40))})
    assert Recommender(CoView(relatedness)).fit(log).recommend(exclude_seen=False).empty


def test_progress_moves_within_a_block():
    listing = (
        Recommender(device="cpu", side="user", threads=1).fit(torch.eye(2000)).recommendations()
    )
    reports = []
    listing.progress = lambda done, total: reports.append((done, total))
    listing.to_frame()
    assert listing.plan().block_size == 2000
    assert reports == sorted(reports)
    assert {(0, 2000), (2000, 2000)} < set(reports)


def test_only_queries_of_several_users_are_suggested():
    rows = [(user, "v", "common") for user in "abc"] + [(user, "v", "private") for user in "ab"]
    log = pd.DataFrame([*rows, ("me", "v", "mine")], columns=["user_id", "item_id", "query"])
    model = Recommender("tripartite").fit(log)
    assert list(model.suggest_queries(["me"])["query"]) == ["common"]
    assert list(model.suggest_queries(["me"], min_users=2)["query"]) == ["common", "private"]


@pytest.mark.parametrize("algorithm", ["diffusion", "popular", "user_cf"])
@pytest.mark.parametrize("side", ["user", "item"])
def test_a_mapping_of_items_multiplies_their_scores(algorithm, side):
    model = Recommender(algorithm, side=side).fit(search_log())
    factors = {"v1": 1, "v2": 0.5, "v9": 100, "v0": 0, "v5": 1000}
    plain = model.recommend(["u2"], k=99, exclude_seen=False).set_index("item_id")["score"]
    expected = (plain * pd.Series(factors)).drop("v5").nlargest(2)
    table = model.recommend(["u2"], k=2, items=factors, exclude=["v5"], exclude_seen=False)
    assert list(table["item_id"]) == list(expected.index)
    assert list(table["score"]) == pytest.approx(list(expected), rel=1e-5)
