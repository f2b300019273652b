"""Checks against the real torch_sparse package, which is too hard to install for the test suite.

The README's section on development says how to run them.
"""

import pytest
import torch
from torch.testing import assert_close
from torch_sparse import SparseTensor

from graphrec_torch import Diffusion, Graph, Tripartite, UserCF
from graphrec_torch.benchmark import benchmark
from tests import literal
from tests.cases import random_graph, search_log
from tests.recommender.test_contract import ALGORITHMS, Case


@pytest.mark.parametrize("weighted", [False, True])
def test_a_graph_takes_sparse_tensors_and_hands_them_back(weighted):
    graph = random_graph(0, weighted=weighted)
    given = {
        name: SparseTensor.from_dense(edges.to_dense(), has_value=weighted)
        for name, edges in graph.edge_sets.items()
    }
    again = Graph(**given)
    assert again.fingerprint() == graph.fingerprint()
    for name, matrix in given.items():
        assert_close(again.to_torch_sparse(name).to_dense(), matrix.to_dense())


@pytest.mark.parametrize("algorithm", ALGORITHMS, ids=str)
def test_lists_are_the_literal_ones(algorithm):
    case = Case(algorithm, ("torch_sparse", "cpu"), block_size=17)
    case.check(case.model.recommend(k=5), 5)


def test_gradients_equal_the_tuned_ones():
    graph = random_graph(0, weighted=True).to(torch.float64)
    layer, x = Diffusion(-0.5, -0.5).operator(graph, ("beta", "a", "weights")), torch.eye(7)
    assert_close(
        layer(x, "torch_sparse").detach().numpy(),
        literal.diffusion(literal.dense(graph), -0.5, -0.5),
    )
    wanted = list(layer.parameters())
    assert_close(
        *(torch.autograd.grad(layer(x, b).square().sum(), wanted) for b in ("torch_sparse", "auto"))
    )


def test_it_joins_the_benchmark():
    rows = list(benchmark(search_log, [Tripartite(), UserCF()], repeats=1, devices=["cpu"]))
    assert [row.backend for row in rows] == ["torch", "torch_sparse", "auto"] * 2
    assert all(row.speedup for row in rows)
