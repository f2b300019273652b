"""The truncated eigendecomposition against a full one in float64."""

import numpy as np
import pytest
import torch

from graphrec_torch import GFCF, ChebyCF, Graph, InputError, Recommender
from graphrec_torch.formula import eigensolver
from graphrec_torch.formula import spectrum as module
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.spectrum import low_pass, memory_needed, spectrum
from graphrec_torch.operators import Diagonal
from tests import literal
from tests.cases import needs_gpu, random_graph

DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


@pytest.fixture(autouse=True)
def iterate_on_small_graphs(monkeypatch):
    monkeypatch.setattr(eigensolver, "DENSE", 0)


def sparse_graph(users=200, items=260, weighted=False):
    return random_graph(1, users, items, density=0.03, weighted=weighted)


def connected_block(seed, users, items):
    """Random weights, with a first user who has every item and a first item that everybody has."""
    block = random_graph(seed, users, items, density=0.2, weighted=True).user_item.to_dense()
    block[0], block[:, 0] = 1, 1
    return block


def shuffled_blocks(*shapes):
    matrix = torch.block_diag(*(connected_block(seed, *size) for seed, size in enumerate(shapes)))
    matrix = torch.block_diag(matrix, torch.zeros(2, 2))
    rng = np.random.default_rng(0)
    return Graph(matrix[rng.permutation(len(matrix))][:, rng.permutation(matrix.shape[1])])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("shape", [(200, 260, False), (260, 200, False), (200, 260, True)], ids=str)
def test_iteration_finds_the_leading_eigenpairs_from_either_side(shape, device):
    graph = sparse_graph(*shape)
    p = literal.kernel(literal.dense(graph), 0.5, 1, 0.5)
    assert len(np.unique(literal.connected(literal.dense(graph))[p.any(1)], axis=0)) == 1
    found = spectrum(Hops(graph.to(device)), 12)
    [values], vectors = found.values.cpu().numpy(), found.vectors.cpu().numpy()
    np.testing.assert_allclose(values, np.linalg.eigvalsh(p)[::-1][:13], atol=1e-5)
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


def test_a_larger_rank_replaces_a_smaller_one():
    hops = Hops(sparse_graph())
    spectrum(hops, 2)
    expected = literal.ideal(literal.dense(hops.graph), 5)
    np.testing.assert_allclose(low_pass(hops, 5).to_dense(), expected, atol=1e-3)


def test_the_eigenvalue_that_ties_are_judged_against_has_converged_too():
    diagonal = torch.cat([torch.tensor([1, 0.9]), torch.linspace(0.05, 0, 1000)])
    [values], _ = eigensolver.eigenpairs(Diagonal(diagonal), len(diagonal), 2)
    np.testing.assert_allclose(values, diagonal[:3], atol=5e-5)


@pytest.mark.parametrize("dense", [0, 1024], ids=["iterated", "in full"])
def test_a_rank_above_the_graphs_own_projects_on_its_rows(dense, monkeypatch):
    monkeypatch.setattr(eigensolver, "DENSE", dense)
    kinds = torch.tensor(literal.dense(random_graph(2, 4, 200)), dtype=torch.float32)
    graph = Graph(kinds.repeat(40, 1))
    projection = low_pass(Hops(graph), 10).to_dense()
    assert projection.trace() == pytest.approx(4, abs=1e-4)
    np.testing.assert_allclose(projection, literal.ideal(literal.dense(graph), 10), atol=1e-4)


@pytest.mark.parametrize(
    ("dense", "device"), [(0, "cpu"), (8, "cpu"), pytest.param(8, "cuda", marks=needs_gpu)]
)
def test_each_component_has_a_filter_of_its_own(dense, device, monkeypatch):
    monkeypatch.setattr(eigensolver, "DENSE", dense)
    small = [(4, 6), (6, 4), (4, 4), (4, 9), (4, 5), (4, 7), (7, 4), (3, 3), (2, 5), (1, 3), (3, 1)]
    graph = shuffled_blocks(*small, (130, 120), (30, 40), (120, 125))
    hops, r = Hops(graph.to(device)), literal.dense(graph)
    for rank in (4, 3, 2, 1):
        found = low_pass(hops, rank).to_dense().cpu().numpy()
        np.testing.assert_allclose(found, literal.ideal(r, rank), atol=1e-3)
        assert not found[~literal.connected(r)].any()


def test_like_components_are_decomposed_together_and_stored_sparsely(monkeypatch):
    monkeypatch.setattr(eigensolver, "DENSE", 1024)
    calls, solve = [], module.eigenpairs
    monkeypatch.setattr(module, "eigenpairs", lambda *args: calls.append(args) or solve(*args))
    block, copies = connected_block(0, 3, 4), 20_000
    entries = block.to_sparse()
    indices = (
        entries.indices()[:, None] + torch.tensor([3, 4]).outer(torch.arange(copies))[..., None]
    )
    edges = torch.sparse_coo_tensor(
        indices.flatten(1), entries.values().repeat(copies), check_invariants=True
    )
    hops = Hops(Graph(edges))
    x = np.random.default_rng(0).random((copies, 4))
    found = low_pass(hops, 2)(torch.tensor(x).flatten()).view(copies, 4)
    np.testing.assert_allclose(found, x @ literal.ideal(block.double().numpy(), 2), atol=1e-5)
    assert len(calls) == 1
    assert memory_needed(hops, 256) < 32 << 20


def test_a_long_chain_in_any_order_is_one_component():
    chain = torch.eye(60, 61) + torch.eye(60, 61).roll(1, 1)
    rng = np.random.default_rng(0)
    graph = Graph(chain[rng.permutation(60)][:, rng.permutation(61)])
    expected = literal.ideal(literal.dense(graph), 1)
    np.testing.assert_allclose(low_pass(Hops(graph), 1).to_dense(), expected, atol=1e-6)


@pytest.mark.parametrize(("unevenness", "kept"), [(0, 1), (1e-4, 1), (0.1, 5)])
def test_a_tie_across_the_cut_is_left_out_whole(unevenness, kept):
    """Spokes that hang from one hub have equal eigenvalues, or nearly so."""
    spokes = torch.diag(1 + unevenness * torch.linspace(0, 1, 20))
    graph = Graph(torch.cat([torch.ones(20, 1), spokes], 1))
    assert low_pass(Hops(graph), 5).to_dense().trace() == pytest.approx(kept, abs=1e-3)


@pytest.mark.parametrize("shape", [(30, 40), (60, 20), (130, 140), (160, 120)], ids=str)
@pytest.mark.parametrize("algorithm", [GFCF(rank=3), ChebyCF(rank=3)], ids=lambda a: a.name)
def test_items_of_the_same_users_tie_and_are_listed_in_order(algorithm, shape):
    block = connected_block(0, *shape)
    twins = torch.cat([block[:, 1:2].repeat(1, 5), block], 1)
    width = twins.shape[1]
    table = Recommender(algorithm, "cpu").fit(torch.block_diag(twins, twins)).recommend(k=width)
    table = table[table["item_id"] % width < 5]
    assert len(table) > 50
    for _, rows in table.groupby("user_id"):
        assert rows["score"].nunique() == 1
        assert rows["item_id"].is_monotonic_increasing


def test_a_component_that_passes_unchanged_lists_no_rounding_noise():
    graph = Graph(torch.eye(9, 10) + torch.eye(9, 10).roll(1, 1))
    with_filter, without = (Recommender(GFCF(r), "cpu").fit(graph).recommend() for r in (9, 0))
    assert with_filter.equals(without)


@pytest.mark.parametrize("algorithm", [GFCF(), ChebyCF()])
def test_a_graph_without_edges_gives_empty_lists(algorithm):
    assert Recommender(algorithm, "cpu").fit(torch.zeros(3, 4)).recommend().empty


def test_failure_to_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(eigensolver, "ROUNDS", 1)
    with pytest.raises(InputError, match="12 eigenvectors did not converge"):
        spectrum(Hops(sparse_graph()), 12)


def test_eigenvectors_beyond_the_budget_are_refused_with_their_size():
    with pytest.raises(InputError, match=r"64 eigenvectors need [\d.]+ MiB .* budget is 1 MiB"):
        Recommender(GFCF(rank=64), "cpu", memory="1MiB").fit(sparse_graph())
