import logging
import re

import pytest
import torch

from graphrec_torch import Diffusion, InputError, Recommender
from graphrec_torch.engine import memory
from graphrec_torch.engine.runners.plain import PlainRunner
from tests.cases import random_graph

MANY_USERS = random_graph(0, users=6000, items=300, density=0.1)


def plan(graph, users=None, **settings):
    return Recommender(Diffusion(), "cpu", **settings).fit(graph).recommendations(users).plan()


def test_many_users_of_few_items_are_ranked_from_the_item_side():
    assert plan(MANY_USERS).side == "item"
    assert plan(MANY_USERS, users=range(20)).side == "user"
    assert plan(random_graph(0, users=300, items=6000, density=0.1)).side == "user"


def test_the_item_matrix_is_built_only_if_it_fits():
    graph = random_graph(0, users=9000, items=2000, density=0.02)
    assert plan(graph).side == "item"
    assert plan(graph, memory="32MiB").side == "user"
    with pytest.raises(InputError, match="side=item needs"):
        plan(graph, memory="32MiB", side="item")


@pytest.mark.parametrize("size", [None, "2MiB"])
def test_one_users_item_matrix_is_built_in_blocks_that_fit(monkeypatch, size):
    graph, blocks, scores = (
        random_graph(0, users=40, items=300, density=0.1),
        [],
        PlainRunner.scores,
    )

    def counted(runner, profiles, schedule):
        blocks.append(len(profiles))
        return scores(runner, profiles, schedule)

    monkeypatch.setattr(PlainRunner, "scores", counted)
    model = Recommender(Diffusion(), "cpu", backend="torch", side="item", memory=size).fit(graph)
    planned, found = model.recommendations([0]).plan(), model.recommend([0])
    assert sum(blocks) == 300
    assert blocks == [300] if size is None else 100 < max(blocks) < 300
    assert 4 * 300 * 300 + 8 * 300 * max(blocks) < planned.memory <= planned.budget
    walked = Recommender(Diffusion(), "cpu", side="user").fit(graph).recommend([0])
    assert found["score"].tolist() == pytest.approx(walked["score"].tolist(), rel=1e-5)


def test_one_user_walks_if_the_item_matrix_runs_out_of_memory(monkeypatch):
    def too_large(*arguments):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(PlainRunner, "from_item_side", too_large)
    item, user = (
        Recommender(Diffusion(), "cpu", backend="torch", side=side).fit(random_graph(0))
        for side in ("item", "user")
    )
    assert len(walked := user.recommend([1]))
    assert item.recommend([1]).equals(walked)


def test_a_sparse_frontier_is_pushed_and_a_dense_one_pulled():
    sparse = random_graph(0, users=3000, items=3000, density=0.001)
    assert [hop.way for hop in plan(sparse).hops] == ["push", "push"]
    assert plan(MANY_USERS, side="user").hops[-1].way == "pull"


@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_a_refusal_names_a_size_that_is_enough(backend):
    with pytest.raises(InputError, match="the budget is 1 KiB") as refusal:
        plan(MANY_USERS, memory="1KiB", backend=backend)
    needed = re.search("needs (.+) of working", str(refusal.value))[1]
    tight = plan(MANY_USERS, memory=needed, backend=backend, block_size=6000)
    assert tight.memory <= tight.budget
    assert tight.block_size < 100


def test_the_plan_is_logged_on_request(caplog):
    with caplog.at_level(logging.INFO, "graphrec_torch.engine"):
        Recommender(Diffusion(), "cpu").fit(random_graph(0)).recommend()
    assert re.search(r"from the user side; 9 users.*hop 2: pu", caplog.text, re.DOTALL)


@pytest.mark.parametrize(
    ("text", "size"), [("4GiB", 2**32), ("1.5 mb", 1_500_000), (1024, 1024), (2e9, 2 * 10**9)]
)
def test_sizes(text, size):
    assert memory.parse_size(text) == size


@pytest.mark.parametrize(
    "settings",
    [{"memory": "lots"}, {"memory": -1}, {"block_size": 0}, {"backend": "jax"}, {"device": "tpu"}],
)
def test_a_wrong_setting_is_named(settings):
    with pytest.raises(InputError, match=f"{next(iter(settings))} must be"):
        Recommender(**settings)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_cuda_without_a_gpu_runs_on_the_cpu_and_says_so(caplog):
    assert Recommender(device="cuda").device.type == "cpu"
    assert caplog.messages == ["No usable CUDA GPU was found; running on the CPU."]
