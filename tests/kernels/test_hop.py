import logging
import sys

import pytest
import torch
from torch.testing import assert_close

from graphrec_torch import Diffusion, Recommender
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


def test_where_triton_cannot_run_torch_takes_over_and_says_so(monkeypatch, caplog):
    graph = random_graph(0)
    monkeypatch.setitem(sys.modules, "graphrec_torch.kernels.triton_hops", None)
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
from graphrec_torch.kernels import triton_hops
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
