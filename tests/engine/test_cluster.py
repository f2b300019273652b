"""Real worker processes on the loopback address."""

import os
import signal
import subprocess
import time

import pandas as pd
import pyarrow as pa
import pytest
import torch

from graphrec_torch import Cluster, Diffusion, Graph, InputError, Recommender, Tripartite
from graphrec_torch.data.synthetic import workload
from graphrec_torch.engine import Engine, planner
from tests.cases import random_graph

pytest.importorskip("distributed")
GRAPH = Graph.from_log(workload("search-sample", scale=0.2))
TRIM_THRESHOLD = os.environ.get("MALLOC_TRIM_THRESHOLD_")  # one of those that Dask sets


@pytest.fixture(scope="module")
def cluster():
    with Cluster(workers=2, device="cpu") as cluster:
        yield cluster


def both(algorithm, graph, cluster, **settings):
    return (
        Recommender(algorithm, "cpu", cluster=c, **settings).fit(graph) for c in (None, cluster)
    )


@pytest.mark.parametrize(
    ("algorithm", "graph"),
    [(Tripartite(), GRAPH), (Diffusion(a=-0.5), random_graph(0, 3000, 60))],
    ids=["user side", "item side"],
)
def test_the_rows_equal_a_single_process(cluster, algorithm, graph):
    here, there = both(algorithm, graph, cluster)
    options = {"items": graph.items[::2], "fill": "popular"}
    pd.testing.assert_frame_equal(
        there.recommend(**options), here.recommend(**options), check_exact=True
    )


def test_workers_keep_the_bound_of_a_job_whose_blocks_are_too_short_for_one(cluster, monkeypatch):
    def watch():
        def spy(engine, plan, block, run=Engine.run_block):
            spy.bounds.add(plan.bound)
            return run(engine, plan, block)

        spy.bounds, spy.original, Engine.run_block = set(), Engine.run_block, spy

    def seen():
        spy, Engine.run_block = Engine.run_block, Engine.run_block.original
        return spy.bounds

    monkeypatch.setattr(planner, "BOUNDED_COST", 0)  # here, and not on the workers
    here, there = both(Tripartite(), workload("search-full", 0.02), cluster)
    cluster.client.run(watch)
    lists = there.recommend()
    bounds = set().union(*cluster.client.run(seen).values())
    assert len(bounds) == 1
    assert None not in bounds
    pd.testing.assert_frame_equal(lists, here.recommend(), check_exact=True)


def test_places_equal_a_single_process(cluster):
    def places(recommender):
        model = recommender.model
        own, nothing = model.seen(None), model.seen(-torch.ones(len(GRAPH.users)).long())
        return torch.cat([p for _, p in model.engine.ranks(model.profiles(None), own, nothing)])

    assert torch.equal(*map(places, both(Tripartite(), GRAPH, cluster)))


def test_a_cluster_is_joined_by_its_address_and_outlives_the_guest(cluster):
    with Cluster(cluster.client.scheduler.address, device="cpu") as guest:
        here, there = both(Diffusion(), GRAPH, guest)
        pd.testing.assert_frame_equal(there.recommend(), here.recommend(), check_exact=True)
    plugins = cluster.client.run(lambda dask_worker: list(dask_worker.plugins))
    assert len(plugins) == 2
    assert "graphrec" not in str(plugins)


def test_factors_reach_the_workers(cluster):
    def lists(recommender):
        model, factors = recommender.model, torch.arange(len(GRAPH.items)).float() % 3
        blocks = model.engine.top_k(model.profiles(None), 5, allowed=factors)
        return torch.cat([block.scores for block in blocks])

    assert torch.equal(*map(lists, both(Diffusion(), GRAPH, cluster)))


def test_a_joined_workers_own_memory_limit_holds(cluster):
    def limit(size, dask_worker):
        dask_worker.memory_manager.memory_limit = size

    def budgets(dask_worker):
        plugins = dask_worker.plugins.values()
        return [plugin.engine.budget for plugin in plugins if getattr(plugin, "engine", None)]

    cluster.client.run(limit, 4 << 30)
    try:
        with Cluster(cluster.client.scheduler.address, device="cpu") as guest:
            _, there = both(Diffusion(), GRAPH, guest, memory="8GiB")
            next(tables := there.recommendations().tables())
            found = [size for sizes in cluster.client.run(budgets).values() for size in sizes]
            list(tables)
    finally:
        cluster.client.run(limit, None)
    assert 0 < max(found) < 3 << 30


def test_a_client_that_goes_away_leaves_nothing_on_the_cluster(cluster):
    def left():
        names = cluster.client.run(lambda dask_worker: list(dask_worker.plugins))
        scheduler = cluster.client.cluster.scheduler
        return "graphrec" in str([names, list(scheduler.plugins), list(scheduler.worker_plugins)])

    with Cluster(cluster.client.scheduler.address, device="cpu") as guest:
        _, there = both(Diffusion(), GRAPH, guest)
        next(unfinished := there.recommendations().tables())
        assert left()
    assert any(not left() or time.sleep(0.1) for _ in range(100))
    unfinished.close()


def test_starting_workers_leaves_the_environment_as_it_was(cluster):
    assert cluster.client.nthreads()
    assert os.environ.get("MALLOC_TRIM_THRESHOLD_") == TRIM_THRESHOLD


WITHOUT_THE_PACKAGE = """
import sys
sys.modules["graphrec_torch"] = None
from distributed import LocalCluster
local = LocalCluster(
    n_workers=int(sys.argv[1]), processes=False, host="127.0.0.1", protocol="tcp",
    dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False},
)
print(local.scheduler_address, flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize(("workers", "who"), [(0, "The scheduler"), (1, "A worker")])
def test_a_cluster_without_the_package_gets_one_line(python, workers, who):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    address = python(WITHOUT_THE_PACKAGE, workers, **pipes).stdout.readline().strip()
    with Cluster(address, device="cpu") as guest, pytest.raises(InputError, match=f"{who} at"):
        Recommender(Diffusion(), "cpu", cluster=guest).fit(GRAPH).recommend()


def test_killing_a_worker_half_way_changes_no_row(cluster):
    here, there = both(Tripartite(), GRAPH, cluster, block_size=20)
    victim, tables = next(iter(cluster.client.run(os.getpid).values())), []
    for table in there.recommendations().tables():
        tables.append(table)
        if len(tables) == 10:
            os.kill(victim, signal.SIGKILL)
    assert len(tables) > 20
    assert pa.concat_tables(tables).equals(pa.concat_tables(here.recommendations().tables()))
