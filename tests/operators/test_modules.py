"""Every operator is a well-behaved `nn.Module`."""

import copy
import io

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from graphrec_torch import (
    Adsorption,
    Blend,
    CoView,
    Diffusion,
    Hybrid,
    Popular,
    RP3Beta,
    Tripartite,
)
from graphrec_torch.operators import (
    Chebyshev,
    Dense,
    Diagonal,
    Identity,
    LowRank,
    Polynomial,
    Sparse,
)
from tests import literal
from tests.cases import PATHS, random_graph

GRAPH = random_graph(1, density=0.4, weighted=True).to(torch.float64)
R = GRAPH.user_item.to_dense()
M = R.T @ R / 20
EYE = torch.eye(7, dtype=torch.float64)
U, V = torch.randn(2, 9, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def parameter(tensor):
    return nn.Parameter(torch.as_tensor(tensor, dtype=torch.float64).clone())


def square():
    hop = Sparse(R, learnable=True)
    return hop.T @ hop * 0.05


def method(algorithm, *learnable):
    expected = torch.tensor(literal.item_matrix(algorithm, GRAPH))
    return lambda: algorithm.operator(GRAPH, (*learnable, "weights")), expected


def queries_to_items():
    _, v = literal.algorithm_1(GRAPH, 1, 0.3)
    return torch.tensor(literal.norm(literal.dense(GRAPH, "query_item") @ v))


OPERATORS = {
    "sparse": (lambda: Sparse(R, learnable=True), R),
    "binary": (lambda: Sparse((R > 0).double()), (R > 0).double()),
    "transposed": (lambda: Sparse(R, learnable=True).T, R.T),
    "identity": (lambda: Identity(7, R, parameter(2.0)), 2 * EYE),
    "diagonal": (lambda: Diagonal(parameter(U[:, 0])), U[:, 0].diag()),
    "degree": (
        lambda: Sparse(R, learnable=True).degree(parameter(-0.5)),
        torch.tensor(literal.power(R.sum(1).numpy(), -0.5)),
    ),
    "normalized": (lambda: square().normalized(), torch.tensor(literal.norm(M.numpy()))),
    "dense": (lambda: Dense(parameter(U)), U),
    "low rank": (lambda: LowRank(parameter(U), parameter(V[:4])), U @ V[:4].T),
    "product": (square, M),
    "sum": (lambda: 2 * square() - square() @ square() + Identity(7, R), 2 * M - M @ M + EYE),
    "polynomial": (lambda: Polynomial(square(), (1, 0, parameter(-3.0), 0)), EYE - 3 * M @ M),
    "chebyshev": (
        lambda: Chebyshev(square(), (1, 2, 0, parameter(1.0))),
        EYE + 2 * M + 4 * M @ M @ M - 3 * M,
    ),
    "diffusion": method(Diffusion(-0.8, -0.75), "beta", "a"),
    "hybrid": method(Hybrid(0.3), "lam"),
    "rp3beta": method(RP3Beta(0.9, 0.3), "alpha", "beta"),
    "adsorption": method(Adsorption(0.4, 2), "inject"),
    "coview": (lambda: CoView().operator(GRAPH), method(CoView())[1]),
    "popular": (lambda: Popular().operator(GRAPH, "weights"), R.sum(0, keepdim=True)),
    "tripartite": (
        lambda: Tripartite(2, 0.3).operator(GRAPH, ("alpha", "weights")),
        queries_to_items(),
    ),
    "blend": (
        lambda: Blend(("diffusion", Tripartite(2, 0.3)), (2, 3)).operator(GRAPH, "weights"),
        torch.cat([2 * method(Diffusion())[1], 3 * queries_to_items()]),
    ),
}


@pytest.fixture(params=OPERATORS)
def pair(request):
    make, matrix = OPERATORS[request.param]
    return make(), matrix


def rows(matrix, *batch):
    generator = torch.Generator().manual_seed(1)
    return torch.rand(*batch, len(matrix), dtype=torch.float64, generator=generator)


@pytest.mark.parametrize("path", PATHS)
def test_it_multiplies_rows_by_its_matrix(pair, path):
    (operator, matrix), (backend, device) = pair, path
    x = rows(matrix, 35)
    assert_close(operator.to(device)(x.to(device), backend=backend).cpu(), x @ matrix)


@pytest.mark.parametrize("batch", [(), (1,), (0,), (2, 3), (2, 0, 1)])
def test_any_leading_dimensions_are_kept(pair, batch):
    operator, matrix = pair
    assert_close(operator(rows(matrix, *batch)), rows(matrix, *batch) @ matrix)


@pytest.mark.filterwarnings("ignore:Sparse CSR")
def test_sparse_strided_and_integer_input(pair):
    operator, matrix = pair
    x = (rows(matrix, 6) * 3).floor()
    for form in (x.to_sparse(), x.to_sparse_csr(), x.T.contiguous().T, x.long()):
        assert_close(operator(form), x @ matrix)


def test_its_matrix_its_transpose_and_the_product_signs(pair):
    operator, matrix = pair
    assert operator.shape == matrix.shape
    assert_close(operator.to_dense(), matrix)
    assert operator.to_sparse().is_coalesced()
    assert_close(operator.to_sparse().to_dense(), matrix)
    assert_close(operator.T.to_dense(), matrix.T)
    assert_close(rows(matrix, 2) @ operator, rows(matrix, 2) @ matrix)
    assert_close(operator @ rows(matrix.T, 2).T, matrix @ rows(matrix.T, 2).T)
    assert set(operator.T.parameters()) == set(operator.parameters())


def test_gradients_match_finite_differences(pair):
    operator, matrix = pair
    names = [name for name, _ in operator.named_parameters()]

    def run(x, *values):
        return torch.func.functional_call(operator, dict(zip(names, values, strict=True)), (x,))

    inputs = [tensor.detach().clone().requires_grad_() for tensor in operator.parameters()]
    assert torch.autograd.gradcheck(
        run, [rows(matrix, 2).requires_grad_(), *inputs], fast_mode=True
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_it_follows_a_change_of_dtype(pair, dtype):
    operator, matrix = pair
    out = operator.to(dtype)(rows(matrix, 3).to(dtype))
    assert out.dtype == dtype
    limit = 8 * torch.finfo(dtype).eps * float(matrix.abs().sum(0).max())
    assert_close(out.double(), rows(matrix, 3) @ matrix, rtol=0, atol=limit)


def test_autocast_does_not_lower_its_precision(pair):
    operator, matrix = pair
    x = rows(matrix, 3).bfloat16()
    with torch.autocast("cpu"):
        out = operator.float()(x)
    assert_close(out, (x.double() @ matrix).float())


def test_copies_are_whole_and_independent(pair):
    operator, matrix = pair
    buffer = io.BytesIO()
    torch.save(operator.state_dict(), buffer)
    twin = copy.deepcopy(operator).share_memory()
    with torch.no_grad():
        for tensor in twin.state_dict().values():
            tensor.mul_(1.5 if tensor.is_floating_point() else 1)
    assert_close(operator.to_dense(), matrix)
    twin.load_state_dict(torch.load(io.BytesIO(buffer.getvalue())))
    assert_close(twin.to_dense(), matrix)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_it_compiles_as_one_graph(pair):
    operator, matrix = pair
    torch.compiler.reset()
    x = rows(matrix, 3).requires_grad_()
    out = torch.compile(operator, fullgraph=True, backend="aot_eager")(x)
    assert_close(out, x @ matrix)
    wanted = [x, *operator.parameters()]
    expected = torch.autograd.grad(operator(x).square().sum(), wanted)
    assert_close(torch.autograd.grad(out.square().sum(), wanted), expected)


def test_the_graph_is_no_buffer_for_distributed_training_to_send(pair):
    assert not list(pair[0].buffers())


def test_the_repr_is_the_formula():
    text = repr(Diffusion(beta=-0.8, a=-0.75).operator(random_graph(1), "a"))
    hop = f"Sparse[{random_graph(1).user_item._nnz()} edges]"
    formula = f"D^-0.8 @ Polynomial[0, 1, a](D^-1 @ {hop}.T @ D^-1 @ {hop})"
    assert text == f"Learned(7 -> 7: {formula}, a=-0.75)"


def test_shapes_that_do_not_fit_are_refused():
    hop = Sparse(R)
    for wrong in (
        lambda: hop @ hop,
        lambda: hop + hop.T,
        lambda: hop(R),
        lambda: Polynomial(hop, [1]),
    ):
        with pytest.raises(ValueError, match=r"\(9, 7\)"):
            wrong()
