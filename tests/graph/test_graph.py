import copy
import itertools
import pickle
import subprocess
import sys
import types
import weakref
from collections import Counter

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from graphrec_torch.errors import InputError
from graphrec_torch.graph.graph import EDGE_SETS, Graph

NUMBERS = st.integers(-2, 11)
TEXTS = st.sampled_from(["9", "10", "007", "7", "-1", "ann", "Ann", "é", "NA"])
QUERIES = st.sampled_from(["jazz", "Jazz", "JAZZ", " jazz", "a  b", "A b", "7", "ß", "SS", " "])
WEIGHTS = st.sampled_from([None, "count", "weight"])


@st.composite
def logs(draw, min_size=1):
    kinds = st.sampled_from([NUMBERS, TEXTS])
    columns = {
        "user_id": draw(kinds),
        "item_id": draw(kinds) | st.none(),
        "weight": st.sampled_from([0, 0.5, 1, 3]),
    }
    if draw(st.booleans()):
        columns["query"] = draw(st.sampled_from([QUERIES, QUERIES, NUMBERS])) | st.none()
    if draw(st.booleans()):
        columns["liked"] = st.booleans()
    rows = draw(st.lists(st.fixed_dictionaries(columns), min_size=min_size, max_size=20))
    return pd.DataFrame(rows, columns=list(columns))


@pytest.fixture
def log():
    rows = [
        ("bob", "v10", "Jazz"),
        ("bob", "v10", "jazz "),
        ("ann", "v9", "JAZZ"),
        ("ann", None, "rock"),
        ("Ann", "v9", None),
    ]
    return pd.DataFrame(rows, columns=["user_id", "item_id", "query"])


def labelled(graph, name):
    if name not in graph.edge_sets:
        return {}
    edges = graph.edge_sets[name]
    rows, columns = (getattr(graph, layer) for layer in EDGE_SETS[name])
    pairs = zip(edges.indices().T.tolist(), edges.values().tolist(), strict=True)
    return {(rows[row], columns[column]): weight for (row, column), weight in pairs}


def contents(graph):
    edges = {
        name: (e.shape, e.dtype, e.indices().tolist(), e.values().tolist())
        for name, e in graph.edge_sets.items()
    }
    return list(graph.users), list(graph.items), list(graph.queries), edges, graph.fingerprint()


@given(logs(), WEIGHTS)
def test_edges_equal_a_loop_over_the_rows(log, weights):
    expected = {name: Counter() for name in EDGE_SETS}
    for row in log.to_dict("records"):
        user, item, query = row["user_id"], row["item_id"], row.get("query")
        weight = row["weight"] if weights == "weight" else 1
        searched = not pd.isna(query) and query != " "
        if searched:
            expected["user_query"][user, query] += weight
        if not pd.isna(item) and not row.get("liked", True):
            expected["rejected"][user, item] = 1
        elif not pd.isna(item):
            expected["user_item"][user, item] += weight
            if searched:
                expected["query_item"][query, item] += weight
    graph = Graph.from_log(log, weights=weights, fold_queries=False)
    for name, sums in expected.items():
        assert labelled(graph, name) == {pair: n if weights else 1 for pair, n in sums.items() if n}
    assert set(graph.users) == set(log["user_id"])
    assert set(graph.items) == set(log["item_id"].dropna())


def test_queries_are_folded_and_merges_counted(log):
    graph = Graph.from_log(log)
    assert list(graph.users) == ["Ann", "ann", "bob"]
    assert list(graph.queries) == ["Jazz", "rock"]
    assert labelled(graph, "query_item") == {("Jazz", "v9"): 1, ("Jazz", "v10"): 1}
    assert graph.merged == {"pairs": 1, "spellings": 2}
    assert graph.find("queries", ["ROCK ", "pop"]).tolist() == [1, -1]


def test_a_row_without_a_user_still_joins_its_query_to_its_item(log):
    graph = Graph.from_log(log.assign(user_id=[None, None, "ann", "ann", None]))
    assert labelled(graph, "user_item") == {("ann", "v9"): 1}
    assert labelled(graph, "query_item") == {("Jazz", "v9"): 1, ("Jazz", "v10"): 1}


def test_a_log_without_queries_has_no_query_edges(log):
    graph = Graph.from_log(log.drop(columns="query"))
    assert (graph.user_query, graph.query_item, graph.rejected) == (None, None, None)
    assert repr(graph) == "Graph(3 users, 2 items; edges: 3 user_item; float32 on cpu)"


@given(logs(), WEIGHTS, st.integers(0, 99))
def test_the_order_of_the_rows_does_not_show(log, weights, seed):
    log["weight"] = np.random.default_rng(seed).lognormal(0, 9, len(log))
    shuffled = log.sample(frac=1, random_state=seed)
    first, second = (Graph.from_log(rows, weights=weights) for rows in (log, shuffled))
    assert contents(first) == contents(second)


def test_a_sum_on_the_edge_of_rounding_does_not_depend_on_the_order():
    orders = itertools.permutations([1 + 2**-24, 2**-53, 2**-53])
    logs = (pd.DataFrame({"user_id": 1, "item_id": 1, "w": order}) for order in orders)
    assert len({Graph.from_log(log, weights="w").fingerprint() for log in logs}) == 1


def test_edge_weights_in_the_wrong_argument_are_not_ignored():
    with pytest.raises(InputError, match=r"\(edge_index, weights\)"):
        Graph([[0], [1]], weights=torch.tensor([2.0]))


def test_given_ids_keep_their_order_and_their_empty_rows(log):
    graph = Graph.from_log(log, users=["bob", "cy", "ann", "Ann"], items=["v10", "v9"])
    assert graph.user_item.to_dense().tolist() == [[1, 0], [0, 0], [0, 1], [0, 1]]


def test_a_search_without_a_click_needs_no_weight(log):
    graph = Graph.from_log(log.assign(stars=[2, 3, 4, None, 5]), weights="stars")
    expected = {("bob", "Jazz"): 5, ("ann", "Jazz"): 4, ("ann", "rock"): 1}
    assert labelled(graph, "user_query") == expected


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda log: log.drop(columns="item_id"), {}, "item_id. Its columns: user_id, query"),
        (lambda log: log[:0], {}, "no rows"),
        (lambda log: "clicks.csv", {}, "read_log"),
        (lambda log: log, {"items": ["v9"]}, "'v10', which is not in items"),
        (lambda log: log, {"weights": "stars"}, "column named stars"),
        (lambda log: log.assign(w=[1, np.inf, 1, 1, 1]), {"weights": "w"}, "Row 1 .* w inf"),
        (lambda log: log.assign(w=[1, 1, None, 1, 1]), {"weights": "w"}, "Row 2 .* w nan"),
        (lambda log: log.assign(w="many"), {"weights": "w"}, "Row 0 .* w many"),
        (lambda log: log.assign(w=1e300), {"weights": "w"}, "too large"),
        (lambda log: log.assign(liked="no"), {}, "True or False"),
    ],
)
def test_a_bad_log_is_refused(log, change, options, message):
    with pytest.raises(InputError, match=message):
        Graph.from_log(change(log), **options)


@settings(max_examples=120)
@given(logs(), st.lists(logs(min_size=0), min_size=1, max_size=2), WEIGHTS, st.booleans())
def test_extended_equals_a_fresh_graph(first, later, weights, fold):
    graph = start = Graph.from_log(first, weights=weights, fold_queries=fold)
    before = contents(start)
    for log in later:
        graph = graph.extended(log)
    everything = pd.concat([log.astype(object) for log in (first, *later)])
    fresh = Graph.from_log(everything, weights=weights, fold_queries=fold)
    assert contents(graph) == contents(fresh)
    assert contents(start) == before


def test_extended_keeps_the_callers_order_weights_and_precision():
    graph = Graph(2.5 * torch.eye(2, dtype=torch.float64), users=["bob", "ann"])
    log = pd.DataFrame({"user_id": ["zed", "al", "bob"], "item_id": [0, 2, 0]})
    graph = graph.extended(log)
    assert list(graph.users) == ["bob", "ann", "al", "zed"]
    assert graph.user_item.to_dense().tolist() == [[2.5, 0, 0], [0, 2.5, 0], [0, 0, 1], [1, 0, 0]]
    assert graph.dtype == torch.float64
    assert graph.merged["pairs"] == 1


def test_an_edge_index_takes_its_shape_from_the_other_edge_sets():
    graph = Graph([[0], [1]], sp.csr_array((5, 3)), [[0], [6]])
    assert [tuple(e.shape) for e in graph.edge_sets.values()] == [(5, 7), (5, 3), (3, 7)]
    assert isinstance(graph.users, pd.RangeIndex) and len(graph.users) == 5


def test_shapes_that_disagree_are_refused():
    with pytest.raises(InputError, match=r"user_query has shape \(4, 2\), but must .* \(2, 2\)"):
        Graph(torch.ones(2, 3), torch.ones(4, 2))
    with pytest.raises(InputError, match=r"user_item has shape \(2, 3\)"):
        Graph(torch.ones(2, 3), users=["ann"])


def test_a_huge_shape_costs_nothing():
    graph = Graph([[0, 2_000_000_000], [2_000_000_000, 0]])
    assert graph.find("items", [2_000_000_000, 2_000_000_001]).tolist() == [2_000_000_000, -1]


@pytest.mark.parametrize("name", ["user_item", "user_query", "query_item"])
def test_edge_sets_are_handed_back(log, name, monkeypatch):
    graph = Graph.from_log(log, weights="count")
    dense = getattr(graph, name).to_dense()
    assert np.array_equal(graph.to_scipy(name).toarray(), dense.numpy())
    assert torch.equal(graph.to_edge_index(name), dense.nonzero().T)

    def sparse_tensor(row, col, value, sparse_sizes, is_sorted):
        return torch.zeros(sparse_sizes).index_put((row, col), value)

    package = types.SimpleNamespace(SparseTensor=sparse_tensor)
    monkeypatch.setitem(sys.modules, "torch_sparse", package)
    assert torch.equal(graph.to_torch_sparse(name), dense)


def test_an_absent_edge_set_is_named():
    with pytest.raises(InputError, match="user_query"):
        Graph(torch.eye(2)).to_scipy("user_query")


def test_gradients_pass_through_a_change_of_precision():
    weights = torch.tensor([2.0, 3.0], requires_grad=True)
    graph = Graph(([[1, 0], [0, 1]], weights)).to(torch.float64)
    assert graph.dtype == torch.float64
    graph.user_item.values().square().sum().backward()
    assert weights.grad.tolist() == [4, 6]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda graph: pickle.loads(pickle.dumps(graph))])
def test_a_copy_is_equal_but_distinct(log, clone):
    learned = Graph(([[1, 0], [0, 1]], torch.ones(2, requires_grad=True)))
    for graph in learned, Graph.from_log(log, weights="count", fold_queries=False):
        twin = clone(graph)
        assert contents(twin) == contents(graph)
        assert (twin.weights, twin.fold_queries) == (graph.weights, graph.fold_queries)
        assert twin.user_item.values().data_ptr() != graph.user_item.values().data_ptr()
        assert len(weakref.WeakSet([graph, twin, graph.to("cpu")])) == 2


def test_the_fingerprint_tells_graphs_apart():
    graphs = [
        Graph(torch.eye(2)),
        Graph(2 * torch.eye(2)),
        Graph(torch.eye(2).flip(0)),
        Graph(torch.eye(2), rejected=[[0], [1]]),
        Graph(torch.eye(2), users=["0", "1"]),
        Graph(torch.eye(2), users=["ab", "c"]),
        Graph(torch.eye(2), users=["a", "bc"]),
        Graph(torch.eye(2), items=["a", "bc"]),
    ]
    assert len({graph.fingerprint() for graph in graphs}) == len(graphs)


def test_building_a_graph_prints_no_warning():
    script = """
import copy, pickle, scipy.sparse, torch
from graphrec_torch.graph.graph import Graph
from graphrec_torch.data.synthetic import example_log
log, _ = example_log()
graph = Graph.from_log(log[:99], weights="count").extended(log[99:]).to(torch.float64)
matrix = pickle.loads(pickle.dumps(copy.deepcopy(graph))).to_scipy()
matrix.data.flags.writeable = False
Graph(matrix).fingerprint()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
