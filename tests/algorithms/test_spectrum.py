"""The truncated eigendecomposition against a full one in float64."""

import numpy as np
import pytest
import torch

from graphrec_torch import GFCF, ChebyCF, Graph, InputError, Recommender
from graphrec_torch.algorithms import spectrum as module
from graphrec_torch.algorithms.hops import Hops
from graphrec_torch.algorithms.spectrum import low_pass, spectrum
from tests import literal
from tests.cases import needs_gpu, random_graph


@pytest.fixture(autouse=True)
def iterate_on_small_graphs(monkeypatch):
    monkeypatch.setattr(module, "DENSE", 0)


def sparse_graph(users=200, items=260, weighted=False):
    return random_graph(1, users, items, density=0.03, weighted=weighted)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("shape", [(200, 260, False), (260, 200, False), (200, 260, True)], ids=str)
def test_iteration_finds_the_leading_eigenpairs_from_either_side(shape, device):
    graph = sparse_graph(*shape)
    p = literal.kernel(literal.dense(graph), 0.5, 1, 0.5)
    values, vectors = (part.cpu().numpy() for part in spectrum(Hops(graph.to(device)), 12))
    np.testing.assert_allclose(values[:12], np.linalg.eigvalsh(p)[::-1][:12], atol=1e-5)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(12), atol=1e-4)
    assert np.linalg.norm(p @ vectors - vectors * values[:12], axis=0).max() < 2e-4


def test_the_result_repeats_whatever_the_global_seed():
    first = spectrum(Hops(sparse_graph()), 12).vectors
    torch.manual_seed(99)
    assert torch.equal(spectrum(Hops(sparse_graph()), 12).vectors, first)


def test_a_smaller_rank_reuses_a_larger_one():
    hops = Hops(sparse_graph())
    larger = spectrum(hops, 12)
    assert spectrum(hops, 5) is larger
    expected = literal.ideal(literal.dense(hops.graph), 5)
    np.testing.assert_allclose(low_pass(hops, 5).to_dense(), expected, atol=1e-3)


def test_a_rank_above_the_graphs_own_projects_on_its_rows():
    kinds = torch.tensor(literal.dense(random_graph(2, 4, 150)), dtype=torch.float32)
    graph = Graph(kinds.repeat(40, 1))
    projection = low_pass(Hops(graph), 10).to_dense()
    assert projection.trace() == pytest.approx(4, abs=1e-4)
    np.testing.assert_allclose(projection, literal.ideal(literal.dense(graph), 10), atol=1e-4)


@pytest.mark.parametrize(("parts", "kept"), [(3, 8), (90, 0)])
def test_no_score_passes_between_unconnected_parts(parts, kept):
    size = 180 // parts
    blocks = [random_graph(seed, size, size, density=0.2) for seed in range(parts)]
    blocks = [block.user_item.to_dense() + torch.eye(size) for block in blocks]
    hops = Hops(Graph(torch.block_diag(*blocks)))
    assert spectrum(hops, 8).leading(8).shape[1] == kept
    across = torch.block_diag(*[torch.ones(size, size)] * parts) == 0
    assert low_pass(hops, 8).to_dense()[across].abs().max() < 1e-3


@pytest.mark.parametrize("algorithm", [GFCF(), ChebyCF()])
def test_a_graph_without_edges_gives_empty_lists(algorithm):
    assert Recommender(algorithm, "cpu").fit(torch.zeros(3, 4)).recommend().empty


def test_failure_to_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(module, "ROUNDS", 1)
    with pytest.raises(InputError, match="12 eigenvectors did not converge"):
        spectrum(Hops(sparse_graph()), 12)


def test_eigenvectors_beyond_the_budget_are_refused_with_their_size():
    with pytest.raises(InputError, match=r"64 eigenvectors need [\d.]+ MiB .* budget is 1 MiB"):
        Recommender(GFCF(rank=64), "cpu", memory="1MiB").fit(sparse_graph())
