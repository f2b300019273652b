"""The files that go with a log: test rows, titles, and lists of ids."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.cli.shell import refusal, rows, succeed

LOG = "data.path=log.csv", "data.user=who", "data.item=what"
EVALUATE = "task=evaluate", "k=1", "metrics=[hits]", "output=metrics.json"


@pytest.fixture(autouse=True)
def log_file(folder):
    """User 1 gets item 12 and then 13; user 2 gets 11."""
    Path("log.csv").write_text("what,who,stars\n10,1,5\n11,1,5\n10,2,4\n12,2,5\n11,3,4\n13,3,4\n")


def hits(*argv):
    succeed(*EVALUATE, *argv)
    return json.loads(Path("metrics.json").read_text())["hits@1"]


@pytest.mark.parametrize(
    ("test", "settings"),
    [
        ("who,what\n2,11\n", ()),
        ("user_id,item_id\n2,11\n", ()),
        ("2,11\n", ()),
        ("2 11 13\n1 10\n", ()),
        ("who,what\n2,11\n", ("data.user=1", "data.item=0")),
        ("11,2\n", ("data.user=1", "data.item=0")),
        ("who,what\n2,11\n", ("data.min_rating=3",)),
        ("who,what,stars\n2,11,5\n1,12,1\n", ("data.min_rating=3",)),
    ],
)
def test_a_test_file_has_the_logs_columns_or_the_usual_ones(test, settings):
    Path("test.txt").write_text(test)
    assert hits(*LOG, "data.test_path=test.txt", *settings) == 1


def test_a_test_file_may_have_another_format_and_numbers_for_ids():
    pd.DataFrame({"user": [2], "item": [11]}).to_parquet("test.parquet")
    assert hits(*LOG, "data.format=csv", "data.test_path=test.parquet") == 1


def test_the_way_out_for_a_test_file_is_not_to_rename_the_logs_column():
    Path("test.csv").write_text("buyer,item\n2,11\n")
    assert "a column called user" in refusal(*EVALUATE, *LOG, "data.test_path=test.csv")


def test_the_summary_has_the_graph_and_counts_test_items_that_training_lacks():
    Path("test.csv").write_text("who,what\n2,011\n1,12\n")
    out = succeed(*EVALUATE, *LOG, "data.test_path=test.csv")
    assert "6 user-item" in out and "1 of these pairs cannot be hit" in out


def test_lists_of_ids_and_titles_may_use_the_logs_column_names():
    Path("items.csv").write_text("what,label\n13,So What\n")
    assert rows(*LOG, "users=log.csv", "items=items.csv")["item_id"].tolist() == ["13"]
    assert "So What" in succeed(*LOG, "data.titles=items.csv", "data.title=label")


@pytest.mark.parametrize("text", ["who,what\n1,12\n", "1,12\n", "1 12\n2 13 10\n"])
def test_excluded_pairs_may_be_adjacency_lists(text):
    Path("barred.txt").write_text(text)
    assert rows(*LOG, "users=1", "exclude=barred.txt")["item_id"].tolist() == ["13"]


def test_excluded_users_that_the_log_lacks_are_counted():
    Path("barred.csv").write_text("user,item\n01,12\n")
    assert "lacks 1 of the 1 user" in succeed(*LOG, "exclude=barred.csv")
