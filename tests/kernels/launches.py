"""Work that launches the Triton kernels in all their forms, whatever their results are."""

import itertools

import torch

from graphrec_torch import Adsorption, Diffusion, Recommender
from graphrec_torch.engine.runners.protocol import Schedule
from graphrec_torch.operators import Sparse
from tests.cases import random_graph


def launch_every_variant():
    for weighted, users in [(False, 600), (True, 600), (False, 9)]:  # with hubs, and without
        graph = random_graph(0, users, 7, density=0.6, weighted=weighted)
        for algorithm in (Diffusion(a=0.5), Adsorption(rounds=1)):
            model = Recommender(algorithm, "cpu", backend="triton").fit(graph).model
            rows = model.profiles(None), model.seen(None), None, 3
            for pulls in [(), (False, True), (True,)]:
                model.engine.runner.top_k(*rows, Schedule(pulls=pulls))
        for dtype, columns in itertools.product([torch.float32, torch.float64], [1, 3]):
            Sparse(graph.user_item)(torch.ones(columns, users, dtype=dtype), "triton")
