"""Operators inside a model that is being trained."""

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from graphrec_torch import Diffusion, Graph, InputError, Tripartite, UserCF
from graphrec_torch.operators import Sparse
from tests.cases import random_graph


class Calls(TorchDispatchMode):
    """Records each operation's name and the size of its result."""

    def __init__(self):
        super().__init__()
        self.names, self.largest = [], 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        out = function(*arguments, **(keywords or {}))
        self.names.append(str(function))
        self.largest = max(self.largest, out.numel() if isinstance(out, torch.Tensor) else 0)
        return out


def test_a_trained_layer_equals_a_new_one_with_the_trained_values():
    graph = random_graph(0, weighted=True)
    layer = Diffusion().operator(graph, learnable=("beta", "a", "user_item"))
    assert [name for name, _ in layer.named_parameters()] == ["beta", "a", "user_item"]
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.01)
    for _ in range(3):
        optimizer.zero_grad()
        layer(torch.eye(7)).square().sum().backward()
        optimizer.step()
    assert layer.beta != 0
    assert layer.a != 0
    trained = Graph(
        (graph.to_edge_index(), layer.user_item.detach()), users=range(9), items=range(7)
    )
    expected = Diffusion(layer.beta.item(), layer.a.item()).operator(trained).to_dense()
    assert_close(layer.to_dense(), expected)


def test_gradients_reach_weights_that_the_caller_owns():
    index = random_graph(0).to_edge_index()

    def run(weights):
        return Diffusion(beta=-0.5, a=0.3).operator(Graph((index, weights))).to_dense()

    weights = torch.ones(index.shape[1], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(run, [weights])


def test_the_backward_pass_never_makes_a_users_by_items_tensor():
    graph = random_graph(0, users=300, items=200, density=0.02)
    layer = Diffusion(a=0.5).operator(graph, learnable=("beta", "weights"))
    with Calls() as calls:
        layer(torch.rand(2, 200, requires_grad=True)).square().sum().backward()
    assert "graphrec.edge_products.default" in calls.names
    assert calls.largest < 300 * 200 / 10


@pytest.mark.parametrize(("a", "learnable", "hops"), [(0, (), 2), (0.5, (), 4), (0, ("a",), 4)])
def test_only_a_constant_zero_saves_its_hops(a, learnable, hops):
    layer = Diffusion(a=a).operator(random_graph(0), learnable)
    with Calls() as calls:
        layer(torch.ones(7))
    assert calls.names.count("graphrec.hop.default") == hops


def test_second_derivatives():
    graph = random_graph(0, weighted=True).to(torch.float64)
    index, weights = graph.to_edge_index(), graph.user_item.values().clone().requires_grad_()
    hop = Sparse(graph.user_item, learnable=True)
    assert len(hop.weights) == index.shape[1]

    def run(x, weights):
        return torch.func.functional_call(hop @ hop.T, {"parts.0.edges.weight": weights}, (x,))

    x = torch.rand(2, 9, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(run, [x, weights])


def test_user_cf_is_differentiable_but_has_no_matrix():
    layer = UserCF().operator(random_graph(0).to(torch.float64))
    x = torch.rand(2, 16, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    assert torch.autograd.gradcheck(layer, [x.requires_grad_()])
    for call in (layer.to_dense, layer.to_sparse, layer.transposed):
        with pytest.raises(TypeError, match="not linear"):
            call()


def test_what_cannot_be_learned_is_refused():
    with pytest.raises(InputError, match="learnable must be one of alpha, user_item"):
        Tripartite().operator(random_graph(0), ["iterations"])
    with pytest.raises(InputError, match="does not depend on user_query"):
        Diffusion().operator(random_graph(0), ["user_query"])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_default_compiler_gives_the_same_gradients():
    layer = Diffusion(-0.5, -0.5).operator(random_graph(0), ("beta", "a", "weights"))
    x, wanted = torch.rand(4, 7), list(layer.parameters())
    compiled = torch.compile(layer, fullgraph=True)
    expected = torch.autograd.grad(layer(x).square().sum(), wanted)
    assert_close(torch.autograd.grad(compiled(x).square().sum(), wanted), expected)


DDP = """
import sys, torch, torch.distributed as dist
from graphrec_torch import Diffusion
from tests.cases import random_graph

rank = int(sys.argv[2])
dist.init_process_group("gloo", store=dist.FileStore(sys.argv[1], 2), rank=rank, world_size=2)
layer = Diffusion(-0.5, -0.5).operator(random_graph(0), ("beta", "a", "weights"))
x = torch.rand(2, 3, 7, generator=torch.Generator().manual_seed(0))
expected = torch.autograd.grad(layer(x).square().sum() / 2, list(layer.parameters()))
model = torch.nn.parallel.DistributedDataParallel(layer)
for _ in range(2):
    model.zero_grad()
    model(x[rank]).square().sum().backward()
torch.testing.assert_close(tuple(p.grad for p in layer.parameters()), expected)
dist.destroy_process_group()
"""


def test_distributed_data_parallel_averages_the_gradients(tmp_path, python):
    import sys

    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    ranks = [python(DDP, tmp_path / "store", rank, env=loopback) for rank in range(2)]
    assert [rank.wait(120) for rank in ranks] == [0, 0]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_transforms_of_torch_func():
    layer = Diffusion(-0.8, -0.75).operator(random_graph(0, weighted=True), ("beta", "weights"))
    matrix, x = layer.to_dense().detach(), torch.rand(3, 7)
    assert_close(torch.vmap(layer)(x), x @ matrix)
    assert_close(torch.func.jvp(layer, (x,), (x,))[1], x @ matrix)

    def run(weights):
        return torch.func.functional_call(layer, {"user_item": weights}, (x,))

    expected = torch.autograd.functional.jacobian(run, layer.user_item.detach())
    for jacobian in (torch.func.jacfwd, torch.func.jacrev):
        assert_close(jacobian(layer)(x[0]), matrix.T)
        assert_close(jacobian(run)(layer.user_item.detach()), expected)


@pytest.mark.parametrize("assign", [False, True])
def test_a_parameter_that_is_loaded_or_replaced_reaches_the_formula(assign):
    graph = random_graph(0)
    layer = Diffusion().operator(graph, ("beta", "a", "weights"))
    layer.load_state_dict(layer.state_dict() | {"beta": torch.tensor(0.3)}, assign=assign)
    layer.a = torch.nn.Parameter(torch.tensor(-0.5))
    assert_close(layer.to_dense(), Diffusion(0.3, -0.5).operator(graph).to_dense())
    layer.to_dense().square().sum().backward()
    assert [bool(parameter.grad.any()) for parameter in layer.parameters()] == [True] * 3
