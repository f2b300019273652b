"""The engine on operators and shapes that no algorithm is needed for."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from graphrec_torch import Diffusion, Graph, InputError, Recommender, Tripartite, UserCF
from graphrec_torch.data.synthetic import workload
from graphrec_torch.engine import Engine, Settings
from graphrec_torch.engine.program import Program
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Chebyshev, Diagonal, Identity, LowRank, Polynomial, Sparse
from tests import literal
from tests.cases import PATHS, assert_scores, assert_top_k, random_graph

TUNED = [path for path in PATHS if path.values[0][0] != "torch"]
SIZE = 70
EYE = np.eye(SIZE)


def leaf(seed, kind):
    """An operator and its matrix."""
    rng = np.random.default_rng(seed)
    if kind == "identity":
        return Identity(SIZE), EYE
    if kind == "diagonal":
        values = torch.tensor(rng.integers(-1, 3, SIZE)).float()
        return Diagonal(values), np.diag(values)
    if kind == "low rank":
        left, right = torch.tensor(rng.integers(-1, 2, (2, SIZE, 3))).float()
        return LowRank(left, right), (left @ right.T).double().numpy()
    graph = random_graph(seed, SIZE, SIZE, density=kind, weighted=seed % 2)
    return Sparse(graph.user_item), literal.dense(graph)


def combined(parts):
    (a, x), (b, y), how = parts
    return {
        "sum": lambda: (a + b, x + y),
        "product": lambda: (a @ b, x @ y),
        "scaled": lambda: (-2 * a + 0 * b, -2 * x),
        "transposed": lambda: (a.T @ b + a, x.T @ y + x),
        "polynomial": lambda: (Polynomial(a, (1, 1, 0.5)), EYE + x + x @ x / 2),
        "chebyshev": lambda: (Chebyshev(a, (0, 1, 1, 0)), x + 2 * x @ x - EYE),
    }[how]()


ways = st.sampled_from(["sum", "product", "scaled", "transposed", "polynomial", "chebyshev"])
formulas = st.recursive(
    st.builds(
        leaf, st.integers(0, 99), st.sampled_from([0.01, 0.2, "diagonal", "identity", "low rank"])
    ),
    lambda inner: st.tuples(inner, inner, ways).map(combined),
    max_leaves=4,
)


@pytest.mark.parametrize("path", TUNED)
def test_any_formula_is_applied_as_its_matrix(path):
    @settings(max_examples=150 if path == ("auto", "cpu") else 12)
    @given(formulas, st.sampled_from([0.002, 0.1]))
    def check(formula, density):
        (operator, matrix), graph = formula, random_graph(0, 37, SIZE, density=density)
        popularity = torch.arange(SIZE, device=path[1]) % 5
        engine = Engine(operator.to(path[1]), popularity, Settings(path[0], block_size=33))
        profiles, expected = (
            Csr.from_coo(graph.user_item).to(path[1]),
            literal.dense(graph) @ matrix,
        )
        limit = 1e-5 * np.abs(matrix).max() + 1e-9
        scores = torch.cat([block for _, block in engine.scores(profiles)]).cpu()
        np.testing.assert_allclose(scores, expected, rtol=0, atol=limit)
        best = torch.cat([lists.scores for lists in engine.top_k(profiles, 3)]).cpu()
        np.testing.assert_allclose(best, -np.sort(-expected.clip(0))[:, :3], rtol=0, atol=limit)

    check()


@pytest.mark.parametrize("path", TUNED)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("others", [0, 2500], ids=["pulled", "pushed"])
def test_hubs_are_summed_whole(path, weighted, others):
    rng = np.random.default_rng(0)
    hubs = (rng.random((700, 5)) < [1, 0.9, 0.5, 0.3, 0.01]) * (1 + weighted * rng.random((700, 5)))
    elsewhere = sp.kron(sp.eye(others // 10), np.ones((10, 3))) if others else np.ones((1, 1))
    graph = Graph(sp.block_diag([hubs, elsewhere]))
    model = Recommender(Diffusion(), path[1], backend=path[0]).fit(graph)
    expected = hubs[:3] @ literal.kernel(hubs, 0, 1, 1)
    table = model.recommend([0, 1, 2], k=4, exclude_seen=False)
    assert_top_k(table, "user_id", [0, 1, 2], "item_id", graph.items[:5], expected, expected < 0, 4)


def test_one_item_in_every_history_of_a_catalogue_past_two_to_the_31():
    users, items = 300_000, 9_000
    everyone = np.arange(users)
    pairs = [
        np.r_[everyone, everyone, everyone[::2]],
        np.r_[0 * everyone, 2 + everyone % 8998, 0 * everyone[::2] + 1],
    ]
    r = sp.csr_array((np.ones(len(pairs[0])), pairs), shape=(users, items))
    assert users * items > 2**31
    asked = [1, 3, 299_999]
    expected = ((r[asked] / r.sum(0)) @ r.T / r.sum(1) @ r).toarray()
    model = Recommender(Diffusion(), "cpu", memory="128MiB").fit(r)
    table, seen = model.recommend(asked, k=5), r[asked].toarray() > 0
    assert_top_k(table, "user_id", asked, "item_id", model.graph.items, expected, seen, 5)
    assert model.recommendations().plan().memory <= 128 * 2**20


def test_a_long_history_stays_accurate_from_the_item_side():
    r = np.ones((3, 3001))
    r[0, -1] = 0
    model = Recommender(Diffusion(), "cpu", side="item").fit(torch.tensor(r).float())
    expected = r[:1] @ literal.kernel(r, 0, 1, 1)[:, -1:]
    assert_scores(model.recommend([0])[["score"]].to_numpy(), expected)


@pytest.mark.parametrize("algorithm", [Diffusion(a=-0.5), Tripartite()], ids=str)
def test_on_a_cpu_blocks_threads_and_company_change_no_bit(algorithm):
    graph = Graph.from_log(workload("search-sample", scale=0.3))

    def lists(users=None, **options):
        return Recommender(algorithm, "cpu", side="user", **options).fit(graph).recommend(users)

    expected = lists(threads=1)
    pd.testing.assert_frame_equal(lists(threads=3, block_size=101), expected, check_exact=True)
    some = expected["user_id"].unique()[::40]
    singly = expected[expected["user_id"].isin(some)].reset_index(drop=True)
    pd.testing.assert_frame_equal(lists(some, block_size=1), singly, check_exact=True)


def test_one_model_serves_many_threads():
    model = Recommender(Diffusion(), "cpu").fit(random_graph(0, 200, 300, density=0.05))
    with ThreadPoolExecutor(8) as pool:
        tables = list(pool.map(lambda user: model.recommend([user]), range(200)))
    pd.testing.assert_frame_equal(pd.concat(tables, ignore_index=True), model.recommend())


@pytest.mark.parametrize(
    ("algorithm", "hops"),
    [(Diffusion(beta=-1), 2), (Diffusion(a=1), 4), (Tripartite(3), 7), (Tripartite(3, alpha=1), 1)],
)
def test_a_program_has_no_needless_hop(algorithm, hops):
    steps = Program.of(algorithm.operator(random_graph(0))).steps
    assert sum(step.matrix is not None for step in steps) == hops


@pytest.mark.parametrize("fitting", [5, 0])
def test_running_out_of_gpu_memory_shrinks_the_blocks(monkeypatch, fitting):
    model = Recommender(Diffusion(), "cpu", side="user").fit(random_graph(0, 40))
    expected, runner = model.recommend(), model.model.engine.runner
    rank = runner.top_k

    def cramped(profiles, *rest):
        if len(profiles) > fitting:
            raise torch.OutOfMemoryError
        return rank(profiles, *rest)

    monkeypatch.setattr(runner, "top_k", cramped)
    if fitting:
        pd.testing.assert_frame_equal(model.recommend(), expected)
    else:
        with pytest.raises(InputError, match="too little free memory for even one user"):
            model.recommend()


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("shape", [(3, 4), (3, 0), (0, 4)])
def test_a_graph_without_edges_gives_no_rows(path, shape):
    model = Recommender(Diffusion(), path[1], backend=path[0]).fit(torch.zeros(shape))
    assert model.recommend(fill="popular").empty


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_a_hub_of_equal_shares_is_exact_on_dense_blocks_too(backend):
    r = torch.ones(200_001, 2)
    r[0, 1] = 0
    table = Recommender(UserCF(), "cpu", backend=backend).fit(r).recommend([0])
    assert table["score"].item() == pytest.approx(1, rel=1e-5)
    out = Diffusion().operator(Graph(r))(r[0], backend)
    assert out[1].item() == pytest.approx(100_000 / 200_001, rel=1e-5)


def test_a_used_model_can_be_unpickled_into_read_only_memory():
    model, buffers = Recommender(Diffusion(), "cpu").fit(random_graph(0)), []
    expected = model.recommend()
    data = pickle.dumps(model, 5, buffer_callback=buffers.append)
    copy = pickle.loads(data, buffers=[bytes(buffer.raw()) for buffer in buffers])
    pd.testing.assert_frame_equal(copy.recommend(), expected)


@pytest.mark.parametrize("beta", [-4, 4])
def test_scores_beyond_float32_are_an_error(beta):
    with pytest.raises(InputError, match="range of float32"):
        Recommender(Diffusion(beta), "cpu").fit(1e10 * (1 - torch.eye(3))).recommend()
