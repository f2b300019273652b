"""Searches and catalogues on the command line."""

import json

import pytest
from pandas.testing import assert_frame_equal

from graphrec_torch import Recommender, Search
from tests.cli.shell import refusal, rows, succeed

LOG, CATALOG = "data.path=clicks.csv", "data.catalog=items.csv"


@pytest.fixture(autouse=True)
def model(clicks, folder):
    items = "item_id,title,size\na,Kind of Blue,007\nb,Giant Steps,7\nnew,Blue Train,007\n"
    (folder / "items.csv").write_text(items)
    return Recommender().fit(clicks, catalog="items.csv")


def test_the_files_hold_what_python_gives(model, folder):
    (folder / "asked.txt").write_text("query\njaz\nblue train\n")
    expected = model.search(["jaz", "blue train"], settings=Search(titles=2), user="ann")
    for queries in ("queries=[jaz,blue train]", "queries=asked.txt"):
        found = rows("task=search", LOG, CATALOG, queries, "search.titles=2", "user=ann")
        assert_frame_equal(found, expected)
    expected = model.related_queries(min_users=1, exclude=["rock"])
    assert_frame_equal(rows("task=related", LOG, CATALOG, "min_users=1", "exclude=rock"), expected)
    found = rows("task=explain", LOG, CATALOG, "query=train")
    assert_frame_equal(found, model.explain_search("train", "new"))
    expected = model.similar_items(exclude=["a"], fill="popular")
    assert_frame_equal(rows("task=similar", LOG, CATALOG, "exclude=a", "fill=popular"), expected)


def test_a_value_stays_text():
    found = rows(LOG, CATALOG, "users=cy", "where.size=007", "fill=popular")
    assert found["item_id"].tolist() == ["a"]
    assert "Name the attribute" in refusal(LOG, CATALOG, "where=007")


def test_a_saved_model_takes_a_catalog_for_one_run_or_for_good():
    succeed("task=fit", LOG, "model=shop")
    search = "task=search", "model=shop", "queries=[train]"
    assert "[new] Blue Train" in succeed(*search, CATALOG)
    assert "Blue Train" not in succeed(*search)
    succeed("task=update", "model=shop", CATALOG)
    assert "[new] Blue Train" in succeed(*search)
    assert "by size=007" in succeed("task=explain", LOG, CATALOG, "algo=attributes", "user=007")


def test_searches_are_evaluated_on_given_rows(folder):
    (folder / "later.csv").write_text("user_id,item_id,query\nx,b,jazz\nx,new,train\n")
    succeed("task=evaluate_search", LOG, CATALOG, "data.test_path=later.csv", "output=m.json")
    found = json.loads((folder / "m.json").read_text())["searches"]
    assert [row["mrr@5"] for row in found] == [1, 1, 1, 0.5, 1, 0]


def test_mistakes():
    assert "search.half_life" in refusal("task=search", LOG, "algo=hybrid")
    assert "backoff" in refusal("task=search", LOG, "search.bakoff=1")
    assert "overwrite" in refusal("task=search", LOG, CATALOG, "output=items.csv")


@pytest.mark.parametrize(
    "task", ["task=search", "task=similar", "task=related min_users=1", "task=suggest min_users=1"]
)
def test_a_file_of_pairs_bars_only_those(task):
    def pairs(*more):
        return rows(*task.split(), LOG, CATALOG, *more).iloc[:, :2]

    every = pairs()
    at = every.iloc[:, 1].duplicated().argmax()  # one that another list has too
    every[at : at + 1].to_csv("barred.csv", index=False)
    assert_frame_equal(pairs("exclude=barred.csv"), every.drop(at).reset_index(drop=True))


@pytest.mark.parametrize("text", ["a\nb\n", "item_id\na\nb\n", "id,note\na,x\nb,y\n"])
def test_any_other_file_bars_for_all(text, folder):
    (folder / "barred.csv").write_text(text)
    assert set(rows("task=search", LOG, "exclude=barred.csv")["item_id"]) == {"c", "d"}


def test_the_column_of_a_catalog_beside_a_model_can_be_named(folder):
    (folder / "coded.csv").write_text("code,title\nnew,Blue Train\n")
    succeed("task=fit", LOG, "model=shop")
    search = "task=search", "model=shop", "queries=[train]"
    assert "Blue Train" in succeed(*search, "data.catalog=coded.csv", "data.item=code")


def test_a_method_that_ignores_queries_is_not_scored_as_zero():
    given = LOG, "data.test_path=clicks.csv", "algos=[diffusion]"
    assert "does not use queries" in refusal("task=evaluate_search", *given)
