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
    rest = matrix.edges.index(), transposed, triton
    for name, second in {"hop": matrix.weights, "edge_products": y}.items():
        results = torch.library.opcheck(getattr(torch.ops.graphrec, name), (x, second, *rest))
        assert set(results.values()) == {"SUCCESS"}


@pytest.mark.parametrize(("device", "triton"), KERNELS)
@pytest.mark.parametrize("shape", [(1, 1, 1), (33, 65, 31), (70, 3, 97)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_hop_is_a_matrix_product_on_odd_shapes(device, triton, shape, dtype):
    edges = random_graph(0, *shape[:2], weighted=True).to(device, dtype).user_item
    matrix, x = Sparse(edges), torch.rand(shape[0], shape[2], device=device, dtype=dtype)
    out = hop(x, matrix.weights, matrix.edges.index(), False, triton)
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
import itertools, triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from graphrec_torch.kernels.triton_hops import EDGES, LANES, ROWS, pull_kernel, push_kernel

POINTERS = dict(starts="*i32", sources="*i32", targets="*i32", frontier="*i64", marks="*i8")

def build(kernel, real, **constants):
    kinds = POINTERS | dict.fromkeys(("weights", "scale", "x", "out"), real)
    kinds |= dict.fromkeys(constants, "constexpr")
    signature = {name: kinds.get(name, "i32") for name in kernel.arg_names}
    source = ASTSource(kernel, signature, constants)
    code = triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm
    assert code["cubin"] and "sm_90" in code["ptx"]

for weighted in (False, True):
    shared = dict(WEIGHTED=weighted, LANES=LANES) | ({} if weighted else dict(weights=None))
    build(push_kernel, "*fp32", EDGES=EDGES, **shared)
    for add in (False, True):
        build(pull_kernel, "*fp32", SCALED=True, ADD=add, ROWS=ROWS, **shared)
    for real in ("*fp32", "*fp64"):
        build(pull_kernel, real, SCALED=False, ADD=False, ROWS=ROWS, scale=None, **shared)
# Triton turns an integer argument of 1 into a constant.
build(pull_kernel, "*fp32", WEIGHTED=False, SCALED=False, ADD=False, LANES=LANES, ROWS=ROWS,
      weights=None, scale=None, rows=1, columns=1, node_stride=1)
"""


def test_every_variant_of_the_triton_kernels_compiles_for_sm_90(python, tmp_path):
    pytest.importorskip("triton")
    env = {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    assert python(COMPILE, env=env).wait(300) == 0
