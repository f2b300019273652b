import itertools
import logging
import sys

import pytest
import torch
from torch.testing import assert_close

from graphrec_torch import Diffusion, InputError, Recommender
from graphrec_torch.kernels import csr as rows
from graphrec_torch.kernels.hop import hop, triton_runs
from graphrec_torch.operators import Sparse
from tests.cases import needs_gpu, needs_interpreter, random_graph

KERNELS = [
    pytest.param("cpu", False, id="cpu"),
    pytest.param("cpu", True, id="triton-interpreted", marks=needs_interpreter),
    pytest.param("cuda", False, id="triton-cuda", marks=needs_gpu),
]


@pytest.mark.parametrize(("device", "triton"), KERNELS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("transposed", [False, True])
def test_the_registered_operators_pass_opcheck(device, triton, weighted, transposed):
    matrix = Sparse(random_graph(0, weighted=weighted).user_item, weighted).to(device)
    x, y = (torch.rand(size, 3, device=device, requires_grad=True) for size in matrix.shape)
    x, y = (y, x) if transposed else (x, y)
    rest = matrix.edges.index, transposed, triton
    checks = ["test_schema", "test_autograd_registration", "test_faketensor"]
    checks += ["test_aot_dispatch_dynamic"] * (device == "cpu")  # tracing is alike on any device
    for name, second in {"hop": matrix.weights, "edge_products": y}.items():
        operation = getattr(torch.ops.graphrec, name)
        results = torch.library.opcheck(operation, (x, second, *rest), test_utils=checks)
        assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize(("device", "triton"), KERNELS)
@pytest.mark.parametrize("shape", [(1, 1, 1), (33, 65, 31), (70, 3, 97)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_hop_is_a_matrix_product_on_odd_shapes(device, triton, shape, dtype):
    edges = random_graph(0, *shape[:2], weighted=True).to(device, dtype).user_item
    matrix, x = Sparse(edges), torch.rand(shape[0], shape[2], device=device, dtype=dtype)
    out = hop(x, matrix.weights, matrix.edges.index, False, triton)
    assert_close(out, edges.to_dense().T @ x)


WRONG_CALLS = {
    "short x": lambda x, second, index: (x[:-1], second, index),
    "long x": lambda x, second, index: (x.repeat(2, 1), second, index),
    "vector x": lambda x, second, index: (x[:, 0], second, index),
    "integers": lambda x, second, index: (x.long(), second.long(), index),
    "x elsewhere": lambda x, second, index: (x.to("meta"), second, index),
    "short second": lambda x, second, index: (x, second[:-1], index),
    "long second": lambda x, second, index: (x, torch.cat([second, second]), index),
    "wide second": lambda x, second, index: (x, torch.column_stack([second, second]), index),
    "two dtypes": lambda x, second, index: (x, second.double(), index),
    "second elsewhere": lambda x, second, index: (x, second.to("meta"), index),
    "short index": lambda x, second, index: (x, second, index[:-1]),
    "64-bit index": lambda x, second, index: (x, second, [part.long() for part in index]),
    "cut index": lambda x, second, index: (x, second, [index[0], index[1][:-1], *index[2:]]),
    "cut order": lambda x, second, index: (x, second, [*index[:2], index[2][:-1], *index[3:]]),
}


@pytest.mark.parametrize("wrong", WRONG_CALLS)
@pytest.mark.parametrize("transposed", [False, True])
def test_arguments_that_do_not_fit_never_reach_a_kernel(wrong, transposed):
    matrix = Sparse(random_graph(0, weighted=True).user_item)
    x, y = (torch.ones(size, 1) for size in (matrix.T if transposed else matrix).shape)
    for name, second in {"hop": matrix.weights, "edge_products": y}.items():
        arguments = WRONG_CALLS[wrong](x, second, matrix.edges.index)
        with pytest.raises(InputError, match="must be"):
            getattr(torch.ops.graphrec, name)(*arguments, transposed, False)


@pytest.mark.parametrize("compress", ["_compress_on_cpu", "_compress_on_gpu"])
def test_compressing_accepts_exactly_the_ascending_entries_in_range(compress):
    cells = [(row, column) for row in range(-1, 4) for column in (-1, 0, 1, 2, 2**32)]
    for pair in itertools.product(cells, repeat=2):
        starts, columns, sound = getattr(rows, compress)(torch.tensor(pair).T, 3, 2)
        assert sound == (pair[0] < pair[1] and all(0 <= r < 3 and 0 <= c < 2 for r, c in pair))
        if sound:
            assert starts.tolist() == [sum(r < row for r, _ in pair) for row in range(4)]
            assert columns.tolist() == [column for _, column in pair]


@pytest.mark.parametrize(
    "change",
    [
        lambda edges: edges.indices()[1].add_(7),
        lambda edges: edges._indices().numpy()[0].fill(-1),
        lambda edges: edges.indices().copy_(edges.indices().flip(1)),
        lambda edges: edges.values().neg_(),
        lambda edges: edges.values().fill_(torch.nan),
    ],
)
def test_a_graph_that_was_changed_in_place_is_refused(change):
    graph = random_graph(0)
    change(graph.user_item)
    with pytest.raises(InputError, match="changed in place"):
        Recommender(Diffusion(), "cpu").fit(graph)


def test_where_triton_cannot_run_torch_takes_over_and_says_so(monkeypatch, caplog):
    graph = random_graph(0)
    monkeypatch.setitem(sys.modules, "graphrec_torch.kernels.cuda.hops", None)
    triton_runs.cache_clear()
    try:
        with caplog.at_level(logging.WARNING):
            table = Recommender(Diffusion(), backend="triton").fit(graph).recommend()
    finally:
        triton_runs.cache_clear()
    assert sum("using PyTorch's own products" in line for line in caplog.messages) == 1
    expected = Recommender(Diffusion(), "cpu", backend="torch").fit(graph).recommend()
    assert list(table["score"]) == pytest.approx(list(expected["score"]), rel=1e-5)


COMPILE = """
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import create_function_from_signature
from graphrec_torch.kernels.cuda import hops as triton_hops
from tests.kernels.launches import launch_every_variant

target, built = GPUTarget("cuda", 90, 32), {}
backend = make_backend(target)

def build(kernel, programs, like, *arguments):  # with the types that Triton's launcher would give
    bound = create_function_from_signature(kernel.signature, kernel.params, backend)(*arguments)
    _, signature, constants, hints = kernel._pack_args(backend, {}, *bound)
    assert all(signature[name] == "constexpr" for name, value in bound[0].items() if value is None)
    if (key := repr((kernel.__name__, signature, constants))) not in built:
        built[key] = triton.compile(ASTSource(kernel, signature, constants, hints), target=target)
        assert built[key].asm["cubin"] and "sm_90" in built[key].asm["ptx"]

triton_hops._launch = build
launch_every_variant()
kernels = {name for name in vars(triton_hops) if name.endswith("_kernel")}
assert {kernel.name for kernel in built.values()} == kernels
"""


def test_the_variants_that_are_launched_compile_for_sm_90(python, tmp_path):
    pytest.importorskip("triton")
    env = {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    assert python(COMPILE, env=env).wait(300) == 0
