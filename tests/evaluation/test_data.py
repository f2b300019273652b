"""Matrices and graphs as training and test data, against the same data as logs."""

import numpy as np
import pandas as pd
import pytest
import torch

from graphrec_torch import Graph, InputError, Recommender, evaluate
from graphrec_torch.evaluation import Holdout, LeaveLastOut, RandomSplit, TimeSplit
from tests.evaluation.logs import pairs, timed_log

LOG = timed_log()
CLICKS = LOG.dropna(subset="item_id")[["user_id", "item_id"]]
WHOLE = Graph.from_log(CLICKS)
TRAIN, TEST = RandomSplit(0.3)(CLICKS)
GRAPHS = [Graph.from_log(side, users=WHOLE.users, items=WHOLE.items) for side in (TRAIN, TEST)]


def measured(*data):
    found = evaluate("diffusion", *data, metrics=["ndcg", "ranking_score"], device="cpu")
    return found.to_dict()


@pytest.mark.parametrize(
    "form",
    [Graph.to, Graph.to_scipy, Graph.to_edge_index, lambda graph: graph.user_item.to_dense()],
    ids=["graph", "scipy", "edge_index", "dense"],
)
def test_both_sides_may_be_graphs_or_matrices(form):
    assert measured(*map(form, GRAPHS)) == pytest.approx(measured(TRAIN, TEST))


def test_a_test_matrix_is_in_the_training_graphs_positions():
    assert measured(GRAPHS[0], GRAPHS[1].to_scipy()) == pytest.approx(measured(TRAIN, TEST))


def test_a_test_edge_index_may_number_further_items():
    train, test = torch.tensor([[0, 1, 1], [0, 0, 1]]), torch.tensor([[0, 0], [1, 2]])
    assert evaluate("diffusion", train, test, metrics="recall")["recall@10"] == 0.5


def test_a_matrix_is_cut_as_its_log_is():
    assert measured(WHOLE.to_scipy(), RandomSplit(0.3)) == pytest.approx(measured(TRAIN, TEST))


@pytest.mark.parametrize("split", [RandomSplit(), TimeSplit(days=12), LeaveLastOut()], ids=str)
def test_a_logs_graph_is_cut_as_the_log_is_with_its_searches(split):
    found, expected = (Holdout.of(data, split) for data in (Graph.from_log(LOG), LOG))
    for name in ("user_item", "user_query", "query_item"):
        assert edges_of(found.graph, name) == edges_of(expected.graph, name)
    assert (
        found.measure("tripartite", "hits")["hits@10"] == expected.measure("tripartite")["hits@10"]
    )


def edges_of(graph, name):
    rows, columns = graph.to_edge_index(name).cpu().numpy()
    first, second = (getattr(graph, layer) for layer in graph.parts.ends[name])
    return set(zip(first[rows], second[columns].astype(str).str.lower(), strict=True))


@pytest.mark.parametrize("form", ["table", "matrix", "graph"])
def test_further_edges_stay_between_the_same_users_when_a_cut_drops_one(form):
    log = pairs("a1 b1 c1 c2 d2 b2", timestamp=pd.to_datetime([9, 1, 1, 1, 1, 9], unit="D"))
    table, matrix = pd.DataFrame({"from": ["b"], "to": ["c"]}), torch.tensor([[1], [2]])
    data, edges = log, {"user_user": table if form == "table" else matrix}
    if form == "graph":
        data, edges = Graph.from_log(log).with_edges(edges), {}
    holdout = Holdout.of(data, TimeSplit(days=3), Recommender(edges=edges))
    assert edges_of(holdout.graph, "user_user") == {("b", "c")}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ((TRAIN, GRAPHS[1].to_scipy()), "no ids"),
        ((GRAPHS[0].to_scipy(), GRAPHS[1].to_scipy().T), "must have shape"),
        ((GRAPHS[0], torch.tensor([[0], [999]])), "column 999"),
        ((Graph(np.eye(3), np.eye(3), np.eye(3)), RandomSplit()), "give the held-out clicks away"),
        ((WHOLE.to_scipy(), TimeSplit(days=1)), "time"),
    ],
)
def test_data_that_does_not_fit_together_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        evaluate("popular", *data)
