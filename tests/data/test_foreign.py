import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from pandas.testing import assert_frame_equal

from graphrec_torch import Auto, Graph, InputError, Recommender, evaluate, tune
from graphrec_torch.data.log import as_log
from graphrec_torch.evaluation.splits import GivenTest, RandomSplit, TimeSplit
from tests.data.logs import rows

KINDS = {
    "polars": pl.from_arrow,
    "lazy polars": lambda table: pl.from_arrow(table).lazy(),
    "arrow": lambda table: table,
    "stream": lambda table: table.to_reader(),  # a second reading would find it empty
    "duckdb": lambda table: duckdb.connect().from_arrow(table),
}
_random = np.random.default_rng(0)
LOG = pd.DataFrame(
    {
        "user_id": _random.integers(100, 130, 300),
        "item_id": _random.integers(500, 540, 300),
        "timestamp": 1_300_000_000 + np.arange(300),
    }
)


def converter(kind):
    return lambda frame: KINDS[kind](pa.Table.from_pandas(frame, preserve_index=False))


@pytest.fixture(params=KINDS)
def foreign(request):
    return converter(request.param)


def test_a_model_is_that_of_the_dataframe(foreign):
    friends = pd.DataFrame({"a": [100, 101], "b": [102, 999]})

    def results(given):
        model = Recommender(device="cpu", edges={"user_user": given(friends)})
        model.fit(given(LOG[:50])).fit(given(LOG[:200])).partial_fit(given(LOG[200:]))
        users, items = pd.DataFrame({"id": [101, 7, 100]}), LOG[["item_id"]][:20]
        lists = model.recommend(
            given(users), exclude=given(LOG.assign(item_id=LOG.item_id + 1)), unknown="popular"
        )
        others = model.recommend(items=given(items), exclude=given(items[:5]))
        graph = Graph.from_log(given(LOG[:200])).extended(given(LOG[200:]))
        graph = graph.with_edges({"user_user": given(friends)})
        return rows(lists), rows(others), model.graph.fingerprint(), graph.fingerprint()

    assert results(foreign) == results(lambda frame: frame)


def test_an_evaluation_is_that_of_the_dataframes(foreign):
    train, test = LOG[:200], LOG[200:]
    rival = Recommender("popular", "cpu").fit(train).recommend()

    def results(given):
        methods = {"ours": "diffusion", "rival": given(rival)}
        found = evaluate(methods, given(train), given(test), metrics="recall", device="cpu")
        again = evaluate("popular", given(train), GivenTest(given(test)), device="cpu")
        return dict(found["ours"]), dict(found["rival"]), again.record()["split"]

    assert results(foreign) == results(lambda frame: frame)
    for split in (RandomSplit(), TimeSplit(share=0.2)):
        assert_frame_equal(split(foreign(LOG))[1], split(LOG)[1])


def test_a_search_reads_a_stream_once():
    def choices(given):
        on_cpu, auto = Recommender(device="cpu"), Auto(trials=2)
        tuned = tune("hybrid", given(LOG), trials=2, recommender=on_cpu)
        fitted = Recommender(auto, "cpu").fit(given(LOG))
        return tuned.algorithm, fitted.algorithm, auto.resolve(given(LOG), on_cpu).algorithm

    assert choices(converter("stream")) == choices(lambda frame: frame)


@pytest.mark.parametrize("kind", KINDS)
def test_long_ids_stay_exact_beside_missing_ones(kind):
    users = pa.array([2**64 - 1, 2**64 - 2, 2**64 - 2], pa.uint64())
    table = pa.table({"user": users, "item": [2**63 - 1, 2**63 - 2, None]})
    graph = Graph.from_log(as_log(KINDS[kind](table)))
    assert graph.users.tolist() == [2**64 - 2, 2**64 - 1]
    assert graph.items.tolist() == [2**63 - 2, 2**63 - 1]


def test_the_libraries_own_types_are_ids():
    frame = pl.DataFrame({"user": ["a", "b"], "about": [{"sku": "x"}, {"sku": None}]})
    log = as_log(frame.cast({"user": pl.Categorical}), item="about.sku")
    assert rows(log) == [("a", "x"), ("b", None)]
    query = f"select {2**62 + 1}::hugeint as user, {2**100 + 1}::hugeint as item"
    assert rows(as_log(duckdb.connect().sql(query))) == [(2**62 + 1, str(2**100 + 1))]


def test_a_column_is_a_list_of_ids_and_a_wider_table_is_not():
    model = Recommender(device="cpu").fit(LOG)
    expected = model.recommend([101, 100])
    for column in (pl.Series([101, 100]), pl.Series(["101", "100"], dtype=pl.Categorical)):
        assert_frame_equal(model.recommend(column), expected)
    with pytest.raises(InputError, match="Pass one column"):
        model.recommend(pl.from_pandas(LOG))


RATED = LOG[["user_id", "item_id"]].assign(rating=4.5)
NO_MATRICES = {
    "values": RATED.to_numpy(),
    "whole values": LOG.to_numpy(),
    "small ids": np.array([[0, 0, 1.0], [0, 1, 1.0], [1, 2, 1.0]]),
    "many features": np.hstack([_random.random((300, 30)), RATED.to_numpy()]),
    "lists": RATED.to_numpy().tolist(),
    "tuples": rows(RATED),
    "two tuples": [(1, 2), (3, 4)],
    "a tuple of tuples": tuple(rows(RATED)),
    "records": RATED.to_records(index=False),
    "polars": pl.from_pandas(RATED),
}


@pytest.mark.parametrize("given", NO_MATRICES.values(), ids=NO_MATRICES)
def test_rows_are_never_taken_for_a_matrix(given):
    with pytest.raises(InputError, match=r"Graph\.from_log|a dense matrix holds"):
        Graph(given)


def test_matrices_are_still_matrices():
    ratings = _random.integers(0, 6, (5, 30)).astype(float)
    for matrix in (ratings, np.eye(3), _random.random((4, 3)), torch.tensor(ratings[:, :3])):
        assert np.array_equal(Graph(matrix).user_item.to_dense(), matrix)
    assert Graph(np.array([[0, 5], [7, 2]])).user_item.shape == (6, 8)


def test_whole_decimals_are_the_ids_that_they_spell():
    table = duckdb.connect().sql("select 7::decimal user_id, 0::decimal(18, 9) item_id, 2.5 weight")
    log = as_log(table, weight=True)
    graph = Graph.from_log(log, weights="weight")
    assert (graph.users.tolist(), graph.items.tolist()) == ([7], [0])
    assert graph.user_item.values().tolist() == [2.5]
