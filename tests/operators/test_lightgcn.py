"""The benchmark's LightGCN on the operators equals those on `torch.sparse.mm`."""

import runpy
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from tests.cases import random_graph

MODELS = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "lightgcn.py"))["MODELS"]


@pytest.mark.filterwarnings("ignore:Sparse CSR", "ignore::DeprecationWarning")
def test_outputs_and_gradients_are_equal_under_dropout():
    torch.manual_seed(0)
    torch.compiler.reset()
    graph = random_graph(0)
    ours = torch.compile(MODELS["operators"](graph), fullgraph=True, backend="aot_eager")
    for name in (name for name in MODELS if name.startswith("torch.sparse.mm")):
        theirs, keep = MODELS[name](graph), torch.rand(graph.user_item._nnz()) > 0.4
        theirs.nodes.data = torch.cat([ours.users, ours.items]).data
        found, expected = torch.cat(ours(keep)), torch.cat(theirs(keep))
        assert_close(found, expected)
        direction = torch.randn_like(found)
        gradient = torch.cat(torch.autograd.grad(found, [ours.users, ours.items], direction))
        assert_close(gradient, *torch.autograd.grad(expected, theirs.nodes, direction))
