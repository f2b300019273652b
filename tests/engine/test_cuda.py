"""What only the CUDA runner has to get right."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from graphrec_torch import GFCF, Adsorption, Diffusion, Graph, Recommender, Tripartite
from graphrec_torch.engine import memory
from graphrec_torch.engine.runners import user_order
from graphrec_torch.engine.runners.protocol import Schedule
from graphrec_torch.formula import eigensolver
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Identity, LowRank, Sparse
from tests import literal
from tests.cases import PATHS, assert_scores, needs_gpu, random_graph

triton_hops = pytest.importorskip("graphrec_torch.kernels.cuda.hops")
runner_module = pytest.importorskip("graphrec_torch.engine.runners.cuda")
TRITON = [path for path in PATHS if path.id.startswith("triton")]


def with_hubs(weighted=False):
    """Item 0 and user 0 each have more edges than one chunk holds."""
    rng = np.random.default_rng(0)
    clicks = rng.random((300, 280)) < 0.004
    clicks[0] = clicks[:, 0] = True
    return Graph(torch.tensor(clicks * (1 + weighted * rng.random(clicks.shape))).float())


@pytest.mark.parametrize("path", TRITON)
@pytest.mark.parametrize(
    ("algorithm", "graph", "hops"),
    [
        (Diffusion(beta=-0.5), with_hubs(weighted=True), 2),
        (Diffusion(a=-0.5), random_graph(0, 40, 70, density=0.05), 4),
        (Adsorption(rounds=1), random_graph(0, 40, 70, density=0.05), 2),
        (Tripartite(), random_graph(0, 40, 70, 20, density=0.05), 4),
    ],
    ids=["hubs", "two trips", "copies", "tripartite"],
)
@pytest.mark.exhaustive
def test_every_choice_of_push_and_pull_gives_the_formula(path, algorithm, graph, hops, monkeypatch):
    monkeypatch.setattr(runner_module, "FEW_PANELS", 1)
    model = Recommender(algorithm, path[1], backend=path[0]).fit(graph).model
    users = torch.arange(1, 35, device=path[1])
    profiles, seen, runner = model.profiles(users), model.seen(users), model.engine.runner
    expected = literal.scores(algorithm, graph)[1:35]
    unseen = expected.clip(0) * (literal.dense(graph)[1:35] == 0)
    for pushed in range(hops + 1):
        schedule = Schedule(pulls=(False,) * pushed + (True,) * (hops - pushed))
        assert_scores(runner.scores(profiles, schedule), expected)
        items, scores = (part.cpu() for part in runner.top_k(profiles, seen, None, 2, schedule))
        limit = 1e-5 * expected.max()
        np.testing.assert_allclose(scores, -np.sort(-unseen)[:, :2], atol=limit)
        listed = np.take_along_axis(unseen, items.numpy(), 1) * (items.numpy() >= 0)
        np.testing.assert_allclose(scores, listed, atol=limit)


@pytest.mark.parametrize("path", TRITON)
def test_a_sum_that_overflows_in_a_hub_stays_infinite(path):
    hub, x = Sparse(torch.ones(900, 1)).to(path[1]), torch.full((2, 900), 3e36, device=path[1])
    assert hub(x, path[0]).cpu().tolist() == [[torch.inf]] * 2


class Crossings(TorchDispatchMode):
    """Counts the operations that make the host wait for the device."""

    READS = "_local_scalar_dense", "nonzero.", "unique", "bincount", "masked_select"

    def __init__(self):
        super().__init__()
        self.count = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        out = function(*arguments, **(keywords or {}))
        given = [part for part in tree_leaves(arguments) if torch.is_tensor(part) and part.is_cuda]
        reads = any(name in str(function) for name in self.READS)
        self.count += bool(given) and (reads or (torch.is_tensor(out) and not out.is_cuda))
        return out


@needs_gpu
@pytest.mark.parametrize("density", [0.004, 0.3], ids=["pushed", "pulled"])
def test_a_further_block_waits_only_for_its_items_and_scores(density):
    graph, waits = random_graph(0, 96, 64, density=density), []
    for block_size in (48, 32):
        model = Recommender(Diffusion(), "cuda", block_size=block_size, side="user").fit(graph)
        model.recommend(range(1))
        with Crossings() as crossings:
            model.recommend()
        waits.append(crossings.count)
    assert waits[1] - waits[0] == 2


@needs_gpu
def test_an_operators_forward_and_backward_pass_never_wait():
    layer = Diffusion(-0.5).operator(with_hubs().to("cuda"), ("beta", "weights"))
    x = torch.ones(2, 280, device="cuda", requires_grad=True)
    layer(x)
    with Crossings() as crossings:
        layer(x).sum().backward()
    assert crossings.count == 0
    assert float(x.grad.sum()) > 0


@needs_gpu
def test_deterministic_algorithms_get_no_atomic_sums(monkeypatch):
    graph = random_graph(0, 20, 70, density=0.05)
    expected = Recommender(Diffusion(), "cpu").fit(graph).recommend()
    model, pushed, push = Recommender(Diffusion(), "cuda").fit(graph), [], triton_hops.push_entries

    def spy(entries, matrix, *rest):
        pushed.append(matrix)
        push(entries, matrix, *rest)

    monkeypatch.setattr(triton_hops, "push_entries", spy)
    monkeypatch.delattr(triton_hops, "push_panels")
    torch.use_deterministic_algorithms(True)
    try:
        table = model.recommend()
    finally:
        torch.use_deterministic_algorithms(False)
    [loading] = pushed  # the profiles into panels, one addition to each place
    assert loading.indices.tolist() == list(range(70))
    np.testing.assert_allclose(table["score"], expected["score"], rtol=1e-5)


@pytest.fixture
def reduced_precision():
    torch.set_float32_matmul_precision("medium")
    yield
    torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_dense_products_ignore_a_reduced_matmul_precision(device, reduced_precision, monkeypatch):
    monkeypatch.setattr(eigensolver, "DENSE", 0)
    graph = random_graph(0, 120, 130, density=0.04)
    left, right, x = torch.rand(3, 130, 40, generator=torch.Generator().manual_seed(0))
    out = LowRank(left, right).to(device)(x.T.to(device))
    assert_scores(out, (x.T.double() @ left.double() @ right.T.double()).numpy())
    model = Recommender(GFCF(rank=2), device).fit(graph).model
    [(_, scores)] = model.engine.scores(model.profiles(None))
    matrix = model.operator.cpu().double().to_dense().numpy()
    assert_scores(scores, literal.dense(graph) @ matrix)


@needs_gpu
@pytest.mark.parametrize(
    ("device", "algorithm"), list(itertools.product(["cpu", "cuda"], [Diffusion(), GFCF(rank=2)]))
)
def test_cuda_may_be_the_default_device(device, algorithm, monkeypatch):
    monkeypatch.setattr(eigensolver, "DENSE", 0)
    monkeypatch.setattr(user_order, "MANY_USERS", 0)
    monkeypatch.setattr(user_order, "LONG_PROFILE", 0)
    monkeypatch.setattr(runner_module, "FEW_PANELS", 0)
    users, items = random_graph(0, 110, 120, density=0.02).to_edge_index().numpy()
    log = pd.DataFrame({"user_id": users, "item_id": items})

    def scores():
        model = Recommender(algorithm, device).fit(log)
        tables = model.recommend(users[:20], k=2, fill="popular"), model.recommend_for([items[0]])
        return pd.concat(tables)["score"]

    expected = scores()
    with torch.device("cuda"):
        np.testing.assert_allclose(scores(), expected, atol=1e-5)


@needs_gpu
def test_identities_and_numbers_on_the_cpu_join_an_operator_on_cuda():
    matrix = random_graph(0, 6, 6, weighted=True).user_item.to_dense()
    hop, one, eye = Sparse(matrix.cuda()), Identity(6), torch.eye(6)
    number = torch.nn.Parameter(torch.tensor(3.0))
    for operator, expected in [
        (one - hop, eye - matrix),
        (hop @ one, matrix),
        (2 * one @ hop + one, 2 * matrix + eye),
        (number * hop, 3 * matrix),
    ]:
        assert_close(operator(eye.cuda()).cpu(), expected)


def test_the_default_budget_is_most_of_what_is_free(monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda device: 79 << 30)
    assert 55 << 30 < memory.default_budget(torch.device("cuda")) < 79 << 30


@needs_gpu
def test_a_transpose_on_the_device_equals_the_hosts():
    rows = Csr.from_coo(random_graph(0, 30, 20).user_item)
    (found, order), (expected, entries) = rows.to("cuda").transposed(), rows.transposed()
    pairs = (found.indptr, expected.indptr), (found.indices, expected.indices), (order, entries)
    assert all(torch.equal(ours.cpu(), theirs) for ours, theirs in pairs)
