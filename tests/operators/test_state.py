"""An operator's parameters are its only state, and its graph is its own."""

import copy
import io

import pytest
import safetensors.torch
import torch
from torch import nn
from torch.nn.utils.parametrize import register_parametrization
from torch.testing import assert_close

from graphrec_torch import GFCF, Blend, ChebyCF, Diffusion, Graph, InputError, Tripartite
from graphrec_torch.operators import Chebyshev, Diagonal, LowRank, Polynomial, Scalar, Sparse
from tests.cases import random_graph

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

P = torch.tensor([[0.5, 0.25, 0], [0, 1, 0.5], [0.25, 0, 0.25]])
EYE = torch.eye(3)
ONE_SPLIT = Graph(torch.tensor([[1.0, 2, 0], [0, 3, 4]]))
OTHER_SPLIT = Graph(torch.tensor([[1.0, 0, 2], [0, 3, 4]]))
GROWN = Graph(torch.tensor([[1.0, 2, 0, 0], [0, 3, 4, 0], [0, 0, 1, 1]]))

# The parameter's first value, an operator of it, and the same as a dense matrix.
LIVE = {
    "power": (0.5, lambda p: Sparse(P).degree(-Scalar(p)), lambda p: (P.sum(1) ** -p).diag()),
    "factor": (0.3, lambda a: (1 - 2 * Scalar(a)) * Sparse(P), lambda a: (1 - 2 * a) * P),
    "polynomial": (
        [1.0, 0.5, 0],
        lambda c: Polynomial(Sparse(P), c),
        lambda c: c[0] * EYE + c[1] * P + c[2] * P @ P,
    ),
    "chebyshev": (
        [1.0, 0.5, 0],
        lambda c: Chebyshev(Sparse(P), c).T,
        lambda c: (c[0] * EYE + c[1] * P + c[2] * (2 * P @ P - EYE)).T,
    ),
}
COMPUTED = {
    "power": (0.5, lambda p: Sparse(P).degree(-p), LIVE["power"][2]),
    "factor": (0.3, lambda a: (1 - a) * Sparse(P), lambda a: (1 - a) * P),
    "entries": (
        [1.0, 0.5],
        lambda c: Polynomial(Sparse(P), [c[0], c[1]]),
        lambda c: c[0] * EYE + c[1] * P,
    ),
    "diagonal": ([1.0, 2, 3], lambda v: Diagonal(1 - v), lambda v: (1 - v).diag()),
    "low rank": (P.tolist(), lambda u: LowRank(-u, P).T, lambda u: P @ -u.T),
}


def train(parameter, matrix):
    optimizer = torch.optim.SGD([parameter], lr=0.05)
    for _ in range(3):
        optimizer.zero_grad()
        (matrix() - 1).square().sum().backward()
        optimizer.step()
    return parameter


def twins(first):
    return nn.Parameter(torch.tensor(first)), nn.Parameter(torch.tensor(first))


@pytest.mark.parametrize("case", LIVE)
def test_it_trains_as_the_dense_formula_does(case):
    first, make, dense = LIVE[case]
    ours, theirs = twins(first)
    operator = make(ours)
    assert [id(parameter) for parameter in operator.parameters()] == [id(ours)]
    assert_close(train(ours, operator.to_dense), train(theirs, lambda: dense(theirs)))


@pytest.mark.parametrize("case", COMPUTED)
def test_a_computed_tensor_trains_if_the_operator_is_built_in_each_step(case):
    first, make, dense = COMPUTED[case]
    ours, theirs = twins(first)
    assert_close(train(ours, lambda: make(ours).to_dense()), train(theirs, lambda: dense(theirs)))


@pytest.mark.parametrize("case", COMPUTED)
@pytest.mark.parametrize("step", ["through data", "without gradients"])
def test_a_computed_tensor_is_refused_once_it_is_out_of_date(case, step):
    first, make, _ = COMPUTED[case]
    parameter, _ = twins(first)
    operator = make(parameter)
    if step == "through data":
        operator.to_dense().sum().backward()
        parameter.data -= parameter.grad
    else:
        nn.init.zeros_(parameter)
    with pytest.raises(InputError, match=r"1 - Scalar\(a\)"):
        operator.to_dense()


def test_a_compiled_operator_refuses_an_old_computed_tensor_too():
    parameter, _ = twins(0.3)
    torch.compiler.reset()
    compiled = torch.compile((1 - parameter) * Sparse(P), backend="eager")
    with pytest.raises(InputError, match="Scalar"):
        train(parameter, lambda: compiled(EYE))


def test_weights_that_a_matrix_was_given_do_not_train_on_unseen():
    weights, _ = twins([1.0, 2.0])
    with pytest.raises(RuntimeError, match="second time"):
        train(weights, Sparse(([[0, 1], [0, 1]], weights)).to_dense)


def test_a_scalar_takes_no_tensor_that_it_could_not_follow():
    first, second = twins(0.3)
    with pytest.raises(TypeError):
        Scalar(first) - second


@pytest.mark.parametrize("graph", [OTHER_SPLIT, GROWN])
def test_numbers_load_onto_any_graph_and_leave_it_alone(graph):
    state = Diffusion(beta=-0.5).operator(ONE_SPLIT, "beta").state_dict()
    assert list(state) == ["beta"]
    layer = Diffusion().operator(graph, "beta")
    layer.load_state_dict(state)
    assert_close(layer.to_dense(), Diffusion(beta=-0.5).operator(graph).to_dense())


def positive(layer):
    return register_parametrization(layer, "user_item", nn.Softplus())


@pytest.mark.parametrize(
    "make",
    [
        lambda graph: Diffusion().operator(graph, ("beta", "weights")),
        lambda graph: nn.Sequential(positive(Diffusion().operator(graph, "weights")).T),
        lambda graph: Sparse(graph.user_item, learnable=True).normalized(),
    ],
)
def test_edge_weights_load_onto_their_own_graph_only(make):
    trained = make(ONE_SPLIT)
    for parameter in trained.parameters():
        parameter.data += 1
    state = {key: tensor.clone() for key, tensor in trained.state_dict().items()}
    state = safetensors.torch.load(safetensors.torch.save(state))
    (layer := make(ONE_SPLIT)).load_state_dict(state)
    assert_close(list(layer.parameters()), list(trained.parameters()))
    for graph in (OTHER_SPLIT, GROWN):
        for strict in (True, False):
            with pytest.raises(InputError, match="another graph"):
                (layer := make(graph)).load_state_dict(state, strict=strict)
            assert_close(list(layer.parameters()), list(make(graph).parameters()))


def test_edge_weights_of_an_unknown_graph_load_only_on_the_callers_word():
    layer = Diffusion().operator(ONE_SPLIT, ("beta", "weights"))
    state = {"beta": torch.tensor(0.5), "user_item": torch.full((4,), 7.0)}
    with pytest.raises(InputError, match="without user_item_fingerprint"):
        layer.load_state_dict(state, strict=False)
    layer.load_state_dict({"beta": torch.tensor(0.25)}, strict=False)
    assert layer.beta == 0.25
    layer.load_state_dict(layer.state_dict() | state)
    assert layer.user_item.tolist() == [7] * 4


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_weights_of_the_wrong_length_are_refused(backend):
    layer = Diffusion().operator(ONE_SPLIT, "weights")
    layer.user_item = nn.Parameter(torch.ones(5))
    with pytest.raises(InputError, match="4 edges need one weight each"):
        layer(EYE, backend)


def test_the_graph_survives_to_empty_and_type():
    layer = Diffusion(beta=-0.5).operator(ONE_SPLIT, "beta")
    expected, state = layer.to_dense(), copy.deepcopy(layer.state_dict())
    assert_close(layer.type(torch.float64).to_dense(), expected.double(), rtol=1e-6, atol=0)
    layer.float().to_empty(device="cpu").load_state_dict(state)
    assert_close(layer.to_dense(), expected)


def test_parametrizations_reach_the_formula_its_transpose_and_its_copies():
    layer = Diffusion(beta=-0.5).operator(ONE_SPLIT, ("beta", "weights"))
    transpose = layer.T
    register_parametrization(positive(layer), "beta", nn.Tanh())
    softened = Graph((ONE_SPLIT.to_edge_index(), nn.Softplus()(ONE_SPLIT.user_item.values())))
    expected = Diffusion(beta=torch.tensor(-0.5).tanh().item()).operator(softened).to_dense()
    twin = copy.deepcopy(layer)
    assert_close(layer.to_dense(), expected)
    assert_close(transpose.to_dense(), expected.T)
    assert "beta=-0.462" in repr(layer)
    transpose.to_dense().square().sum().backward()
    assert [bool(parameter.grad.any()) for parameter in transpose.parameters()] == [True] * 2
    nn.init.zeros_(layer.parametrizations.beta.original)
    assert_close(twin.to_dense(), expected)


def test_a_transpose_follows_a_parametrized_matrix():
    hop, low_rank = Sparse(P, learnable=True), LowRank(nn.Parameter(P.clone()), EYE)
    transposes, diagonal = (hop.T, low_rank.T), Diagonal(nn.Parameter(P[0].clone()))
    assert_close(register_parametrization(diagonal, "weight", nn.Tanh()).T(EYE), P[0].tanh().diag())
    register_parametrization(hop.edges, "weight", nn.Tanh())
    register_parametrization(low_rank, "left", nn.Tanh())
    for transpose in transposes:
        assert_close(transpose.to_dense(), P.tanh().T)


def test_a_pickled_layer_follows_its_own_parameters():
    torch.save(Diffusion().operator(ONE_SPLIT, ("beta", "weights")), buffer := io.BytesIO())
    layer = torch.load(io.BytesIO(buffer.getvalue()), weights_only=False)
    layer.beta = nn.Parameter(torch.tensor(-0.5))
    assert_close(layer.to_dense(), Diffusion(beta=-0.5).operator(ONE_SPLIT).to_dense())


@pytest.mark.parametrize("strict", [False, True])
def test_exporting_leaves_the_layer_unharmed(strict):
    layer = Diffusion(beta=-0.5).operator(ONE_SPLIT, ("beta", "weights"))
    expected = layer(P).detach()
    exported = torch.export.export(layer, (EYE,), strict=strict).module()
    assert type(layer(P)) is torch.Tensor
    assert_close(layer(P), expected)
    assert_close(exported(P), expected)
    exported(P).square().sum().backward()
    assert [bool(parameter.grad.any()) for parameter in exported.parameters()] == [True] * 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: Sparse(P).normalized() @ Sparse(P, learnable=True).T,
        lambda: Diffusion(a=-0.5).operator(ONE_SPLIT, ("beta", "weights")),
        lambda: LowRank(nn.Parameter(P.clone()), EYE) - 2 * Chebyshev(Sparse(P), P[0]),
    ],
)
def test_transposes_and_products_with_tensors_compile(make):
    operator = make()
    matrix = operator.to_dense()
    torch.compiler.reset()
    signs = torch.compile(lambda x: (operator.T @ x, operator @ x, x @ operator), backend="eager")
    whole = torch.compile(
        lambda x: (operator.T.matmul(x), operator.matmul(x), operator(x)),
        fullgraph=True,
        backend="aot_eager",
    )
    for compiled in signs, whole:
        assert_close(compiled(P), (matrix.T @ P, matrix @ P, P @ matrix))


@pytest.mark.parametrize("algorithm", [GFCF(rank=2), ChebyCF(rank=2), Blend(("popular", GFCF(2)))])
def test_weights_are_not_learned_under_fixed_eigenvectors(algorithm):
    graph = random_graph(0, density=0.6)
    weights = graph.user_item.values().clone().requires_grad_()
    with pytest.raises(InputError, match="eigenvectors"):
        algorithm.operator(graph, "weights")
    with pytest.raises(InputError, match="eigenvectors"):
        algorithm.operator(Graph((graph.to_edge_index(), weights)))


def test_what_the_eigenvectors_do_not_depend_on_is_learned():
    graph = random_graph(0, density=0.6)
    for algorithm, name in (
        (GFCF(rank=2), "alpha"),
        (ChebyCF(rank=0), "user_item"),
        (Blend((GFCF(rank=2), Tripartite())), "query_item"),
    ):
        assert list(dict(algorithm.operator(graph, name).named_parameters())) == [name]
