"""Signed weights, shapes, and weights that last for one call."""

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch import nn
from torch.testing import assert_close

from graphrec_torch import Diffusion, Graph, InputError, Tripartite
from graphrec_torch.engine import Engine, Settings
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Identity, Operator, Polynomial, Product, Sparse
from tests.cases import PATHS, assert_scores, random_graph
from tests.operators.test_training import Calls

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

# Out of order, with one edge twice, and with a row and a column that no edge reaches.
EDGE_INDEX, SHAPE = torch.tensor([[2, 0, 1, 0, 2, 2], [1, 2, 0, 0, 1, 0]]), (4, 4)
EDGE_WEIGHT = torch.tensor([1.0, 2, 0, 4, 0.5, 3], dtype=torch.float64)
SIGNED = np.random.default_rng(0).integers(-2, 3, (6, 5)).astype(np.float32)
X = torch.rand(3, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def dense(edge_weight):
    return edge_weight.new_zeros(SHAPE).index_put(tuple(EDGE_INDEX), edge_weight, accumulate=True)


def formula(a):
    half = a.degree(-0.5) @ a @ a.T.degree(-0.5)
    return Polynomial(half @ half.T, (1, 2)) - a


def dense_formula(a):
    def root(sums):
        return torch.where(sums > 0, sums.clamp(min=1e-9) ** -0.5, 0)

    half = root(a.sum(1))[:, None] * a * root(a.sum(0))
    return torch.eye(4) + 2 * half @ half.T - a


@pytest.mark.parametrize(
    "form", [torch.tensor, sp.coo_array, lambda m: torch.tensor(m).to_sparse()]
)
def test_a_matrix_may_be_signed_but_a_graph_may_not(form):
    hop, matrix = Sparse(form(SIGNED)), torch.tensor(SIGNED)
    assert_close(hop.to_dense(), matrix)
    assert_close(hop.T.to_sparse().to_dense(), matrix.T)
    assert_close(hop.degree().to_dense(), matrix.sum(1).diag())
    assert_close(hop.T.abs().degree(-0.5).to_dense(), (matrix.abs().sum(0) ** -0.5).diag())
    with pytest.raises(InputError, match="at least 0"):
        Graph(form(SIGNED))


@pytest.mark.parametrize("path", PATHS)
def test_the_engine_runs_a_signed_matrix(path):
    backend, device = path
    hop = Sparse(torch.tensor(SIGNED)).to(device)
    engine = Engine(hop @ hop.T, torch.zeros(6, device=device), Settings(backend))
    each = Csr.one_hot(torch.arange(6, device=device), 6)
    assert_scores(next(engine.scores(each))[1], SIGNED @ SIGNED.T)
    best = np.sort(SIGNED @ SIGNED.T)[:, :-4:-1].clip(0)
    assert_scores(next(engine.top_k(each, 3)).scores, best)


def test_the_engine_refuses_the_root_of_a_negative_degree():
    hop = Sparse(-torch.eye(2))
    with pytest.raises(InputError, match=r"A.abs\(\)"):
        Engine(hop.degree(-0.5) @ hop, torch.zeros(2)).scores(Csr.one_hot(torch.arange(2), 2))


def test_a_stored_zero_stays_an_entry_that_can_be_learned():
    hop = Sparse((EDGE_INDEX, EDGE_WEIGHT), learnable=True, shape=SHAPE)
    expected = torch.sparse_coo_tensor(EDGE_INDEX, EDGE_WEIGHT, SHAPE, check_invariants=True)
    assert_close(hop.weights.data, expected.coalesce().values())
    assert_close(hop.indices(), expected.coalesce().indices())
    assert_close(hop.T.indices(), hop.indices().flip(0))


@pytest.mark.parametrize("backend", ["auto", "torch"])
@pytest.mark.parametrize("composed", ["before", "after"])
@pytest.mark.parametrize("order", ["weights", "edge_weight"])
def test_degrees_transposes_and_gradients_follow_the_weights(order, composed, backend):
    hop, source = Sparse(EDGE_INDEX, shape=SHAPE), (EDGE_WEIGHT + 1).requires_grad_()
    given = {order: source if order == "edge_weight" else dense(source)[tuple(hop.indices())]}
    if composed == "before":
        found = formula(hop)(X, backend, **given)
    else:
        found = formula(hop.with_weights(**given))(X, backend)
    expected = X @ dense_formula(dense(source))
    assert_close(found, expected)
    assert_close(*(torch.autograd.grad(out.square().sum(), source) for out in (found, expected)))
    assert_close(hop.to_dense(), (dense(EDGE_WEIGHT + 1) > 0).float())


def test_a_mask_drops_edges_from_an_algorithms_layer(device):
    graph = random_graph(0).to(device)
    index = graph.to_edge_index()
    keep = torch.arange(index.shape[1], device=device) % 3 > 0
    layer = Diffusion(-0.5, 0.3).operator(graph, ("beta", "a"))
    expected = Diffusion(-0.5, 0.3).operator(Graph(index[:, keep], users=range(9), items=range(7)))
    assert_close(layer(torch.eye(7, device=device), weights=keep), expected.to_dense())
    assert_close(layer.T.with_weights(keep).to_dense(), expected.to_dense().T)


def test_a_parameter_as_the_weights_stays_live():
    weights = nn.Parameter(torch.ones(2))
    hop = Sparse(torch.eye(2)).with_weights(weights)
    weights.data *= 3
    assert list(hop.parameters()) == [weights]
    assert_close(hop.T.to_dense(), 3 * torch.eye(2))


def test_a_call_neither_sorts_nor_reads_a_number_back():
    layer = formula(Sparse(EDGE_INDEX, shape=SHAPE))
    with Calls() as calls:
        layer(X, edge_weight=EDGE_WEIGHT.clone().requires_grad_()).sum().backward()
    waiting = "sort", "unique", "nonzero", "_local_scalar", "equal"
    assert [name for name in calls.names if any(word in name for word in waiting)] == []


def test_new_weights_need_no_new_compilation():
    hop = Sparse(EDGE_INDEX, shape=SHAPE)
    layer = formula(hop)

    def run(w):
        a = hop.with_weights(edge_weight=w)
        half = Product(a.degree(-0.5), a, a.T.degree(-0.5))
        composed = Polynomial(half.matmul(half.T), (1, 2)).T.matmul(X.T).T - a(X)
        return layer(X, edge_weight=w), composed

    torch.compiler.reset()
    compiled = torch.compile(run, fullgraph=True, backend="aot_eager")
    for step, stance in enumerate(["default", "fail_on_recompile"], 1):
        w = (EDGE_WEIGHT + step).requires_grad_()
        with torch.compiler.set_stance(stance):
            both = compiled(w)
        expected = X @ dense_formula(dense(w))
        assert_close(both, (expected, expected))
        assert_close(*(torch.autograd.grad(out.sum(), w) for out in (sum(both), 2 * expected)))


class Wrapper(Operator):
    def __init__(self, hop):
        super().__init__(*hop.shape, hop.anchor)
        self.hop = hop


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda hop: hop(X, weights=EDGE_WEIGHT), "5 edges need one weight each"),
        (lambda hop: hop(X, edge_weight=torch.ones(5)), "6 edges need one weight each"),
        (lambda hop: hop(X, weights=torch.ones(5), edge_weight=EDGE_WEIGHT), "either"),
        (lambda hop: Identity(4)(X, weights=EDGE_WEIGHT), "has 0"),
        (lambda hop: Tripartite().operator(random_graph(0)).with_weights(X[0]), "has 3"),
        (lambda hop: Wrapper(hop).with_weights(torch.ones(hop.edges.count)), "cannot change"),
        (lambda hop: Sparse(EDGE_INDEX, shape=(2, 4)), "outside its 2 rows"),
        (lambda hop: Sparse(EDGE_INDEX, shape=(4,)), "rows and of columns"),
        (lambda hop: Sparse(EDGE_INDEX, EDGE_WEIGHT), r"\(edge_index, weights\)"),
        (lambda hop: Sparse(torch.eye(2), shape=(2, 3)), "must have shape"),
        (lambda hop: Sparse(-torch.eye(2) / 0), "finite"),
    ],
)
def test_mistakes_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(Sparse(EDGE_INDEX, shape=SHAPE))
