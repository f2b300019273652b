"""Whatever is done to a model, and in whatever order, it equals a fresh fit on its rows."""

import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from pandas.testing import assert_frame_equal

from graphrec_torch import (
    GFCF,
    Blend,
    Diffusion,
    InputError,
    Recent,
    Recommender,
    Transitions,
    Tripartite,
    read_log,
)
from graphrec_torch.data.log import as_log
from tests.cases import search_log

COLUMNS = {
    "who": st.sampled_from(["ann", "bob", "007", "7", "é", "zed", None]),
    "item": st.just("a decoy"),
    "code": st.sampled_from(["a", "b", "c", "10", "9", "-", None]),
    "query": st.sampled_from(["jazz", "Jazz", "JAZZ", "pop", "rock", None]),
    "stars": st.integers(1, 5),
    "secs": st.sampled_from([0.1, 0.7, 3.0]),
    "day": st.sampled_from(["2011-01-01", "2011-01-02", "2011-01-03", "2011-01-04"]),
}
ROWS = st.lists(st.fixed_dictionaries(COLUMNS), min_size=1, max_size=6).map(pd.DataFrame)
FIRST = pd.DataFrame([("kim", "a decoy", "k", "pop", 5, 1.0, "2011-01-04")], columns=list(COLUMNS))
READING = {"user": "who", "item": "code", "timestamp": "day", "min_rating": 3, "missing": "-"}


class Life(RuleBasedStateMachine):
    @initialize(
        algorithm=st.sampled_from(
            [Diffusion(a=-0.5), Tripartite(), Blend(), GFCF(rank=2), Recent(), Transitions()]
        ),
        weights=st.sampled_from([None, "count", "weight"]),
        rows=ROWS,
    )
    def start(self, algorithm, weights, rows):
        self.folder = tempfile.TemporaryDirectory()
        self.new = lambda: Recommender(algorithm, "cpu", weights=weights)
        self.reading = READING | {"weight": "secs" if weights == "weight" else None}
        self.model, self.saved, self.files = self.new(), None, 0
        self.fit(rows)

    def teardown(self):
        if hasattr(self, "folder"):
            self.folder.cleanup()

    def file(self, rows):
        self.files += 1
        rows.to_csv(path := Path(self.folder.name, f"{self.files}.csv"), index=False)
        return path

    @rule(rows=ROWS)
    def fit(self, rows):
        self.rows = pd.concat([FIRST, rows], ignore_index=True)
        self.model.fit(read_log(self.file(self.rows), **self.reading))

    @rule(
        rows=ROWS,
        form=st.sampled_from(["file", "log", "raw"]),
        days=st.sampled_from([None, None, 2]),
    )
    def update(self, rows, form, days):
        self.rows = pd.concat([self.rows, rows], ignore_index=True)
        given = rows if form == "raw" else self.file(rows)
        log = read_log(given, **self.reading) if form == "log" else given
        self.model.partial_fit(log, window=days and f"{days}d")
        self.rows = self.rows[self.rows["day"] >= ("2011-01-02" if days else "")]

    @rule(
        users=st.lists(COLUMNS["who"].filter(bool), max_size=2),
        items=st.lists(st.sampled_from(["a", "b", "10"]), max_size=2),
        before=st.none() | COLUMNS["day"],
    )
    def forget(self, users, items, before):
        with warnings.catch_warnings(action="ignore"):  # of ids that it does not know
            self.model.forget(users, items, before)
        rows = self.rows[~self.rows["who"].isin(users) & (self.rows["day"] >= (before or ""))]
        lost = rows["code"].isin(items)
        self.rows = rows.assign(code=rows["code"].mask(lost))[~lost | rows["query"].notna()]

    @rule()
    def save(self):
        self.model.save(Path(self.folder.name, "model"))
        self.saved = self.rows

    @precondition(lambda self: self.saved is not None)
    @rule()
    def load(self):
        self.model = Recommender.load(Path(self.folder.name, "model"), "cpu")
        self.rows = self.saved

    @invariant()
    def recommend(self):
        fresh = self.new().fit(read_log(self.file(self.rows), **self.reading))
        assert self.model.graph.fingerprint() == fresh.graph.fingerprint()
        assert_frame_equal(self.model.recommend(), fresh.recommend(), check_exact=True)


TestLife = Life.TestCase
TestLife.settings = settings(max_examples=30, stateful_step_count=8)


def numbered(first, count):
    """Each user has two items of their own, and shares one with a neighbour."""
    users = np.repeat(np.arange(first, first + count), 2)
    return pd.DataFrame({"user_id": users, "item_id": users + np.tile([0, 1], count)})


def test_a_call_uses_one_model_however_often_it_is_swapped(monkeypatch):
    model = Recommender(Tripartite(), "cpu").fit(log := search_log())
    calls = [
        lambda: model.recommend(["u5"], exclude=["v3"], fill="popular"),
        lambda: model.recommend_for(["v5"], ["q1"]),
        lambda: model.similar_items(["v5"]),
        lambda: model.suggest_queries(["u5"]),
        lambda: model.score(["u5"], ["v7"]),
        lambda: model.explain("u5", "v7"),
    ]
    expected, old = [call() for call in calls], model.model
    renumbering = pd.DataFrame({"user_id": ["a"], "item_id": ["a"], "query": ["a"]})
    new = Recommender(Tripartite(), "cpu").fit(pd.concat([log, renumbering])).model
    for call, table in zip(calls, expected, strict=True):
        models = iter([old])  # an update lands just after the call's first look
        swapped = property(lambda self, models=models: next(models, new))
        monkeypatch.setattr(Recommender, "model", swapped)
        assert_frame_equal(call(), table)


def test_updates_from_many_threads_all_land():
    model = Recommender(Diffusion(), "cpu").fit(numbered(0, 50))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(model.partial_fit, [numbered(50 * n, 50) for n in range(1, 17)]))
    fresh = Recommender(Diffusion(), "cpu").fit(numbered(0, 850))
    assert model.graph.fingerprint() == fresh.graph.fingerprint()


RATED = pd.DataFrame({"user": [1, 1, 2, 2], "item": list("abbc"), "rating": [5, 4, 5, 1]})
LOW = pd.DataFrame({"user": [2], "item": ["a"], "rating": [1]})


def test_low_ratings_alone_are_recorded_and_make_no_edge():
    model = Recommender().fit(as_log(RATED, min_rating=3))
    assert model.recommend([2])["item_id"].tolist() == ["a"]
    assert model.partial_fit(LOW).graph.user_item._nnz() == 3
    assert model.recommend([2]).empty


def test_a_log_that_was_read_otherwise_is_refused(tmp_path):
    LOW.to_csv(path := tmp_path / "low.csv", index=False)
    model = Recommender().fit(as_log(RATED, min_rating=3))
    with pytest.raises(InputError, match=r"fitted with data\.min_rating=3"):
        model.partial_fit(read_log(path))
    with pytest.raises(InputError, match="user column is user"):
        model.partial_fit(read_log(path, user="item", item="user", min_rating=3))


def test_raw_ratings_are_refused_where_the_minimum_is_not_known():
    log = as_log(RATED, min_rating=3)[["user_id", "item_id", "liked"]]
    log.attrs = {}
    with pytest.raises(InputError, match="does not record its value"):
        Recommender().fit(log).partial_fit(LOW)


def test_a_table_that_has_lost_its_record_of_reading_is_not_misread():
    unrated = pd.DataFrame({"user_id": [2], "item_id": ["a"]})
    with pytest.raises(InputError, match="have no ratings"):
        Recommender().fit(as_log(RATED, min_rating=3)).partial_fit(unrated)
    with pytest.raises(InputError, match="unclear whether these rows have been read"):
        Recommender().fit(as_log(unrated, user="item_id", item="user_id")).partial_fit(unrated)


def test_the_marker_of_empty_cells_holds_for_numbers_too(tmp_path):
    (path := tmp_path / "log.csv").write_text("user,item\n1,5\n2,-1\n")
    model = Recommender().fit(read_log(path, missing="-1")).partial_fit(pd.read_csv(path))
    assert list(model.graph.items) == ["5"]


def test_a_matrix_is_no_update():
    with pytest.raises(InputError, match="takes new rows"):
        Recommender().fit(np.eye(2)).partial_fit(np.eye(2))
