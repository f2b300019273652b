"""Real worker processes on the loopback address."""

import os
import signal

import pandas as pd
import pyarrow as pa
import pytest
import torch

from graphrec_torch import Cluster, Diffusion, Graph, Recommender, Tripartite
from graphrec_torch.data.synthetic import workload
from tests.cases import random_graph

pytest.importorskip("distributed")
GRAPH = Graph.from_log(workload("search-sample", scale=0.2))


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


def test_places_equal_a_single_process(cluster):
    def places(recommender):
        model = recommender.model
        own, nothing = model.seen(None), model.seen(-torch.ones(len(GRAPH.users)).long())
        return torch.cat([p for _, p in model.engine.places(model.profiles(None), own, nothing)])

    assert torch.equal(*map(places, both(Tripartite(), GRAPH, cluster)))


def test_a_cluster_is_joined_by_its_address_and_outlives_the_guest(cluster):
    with Cluster(cluster.client.scheduler.address, device="cpu") as guest:
        here, there = both(Diffusion(), GRAPH, guest)
        pd.testing.assert_frame_equal(there.recommend(), here.recommend(), check_exact=True)
    plugins = cluster.client.run(lambda dask_worker: list(dask_worker.plugins))
    assert len(plugins) == 2
    assert "graphrec" not in str(plugins)


def test_killing_a_worker_half_way_changes_no_row(cluster):
    here, there = both(Tripartite(), GRAPH, cluster, block_size=20)
    victim, tables = next(iter(cluster.client.run(os.getpid).values())), []
    for table in there.recommendations().tables():
        tables.append(table)
        if len(tables) == 10:
            os.kill(victim, signal.SIGKILL)
    assert len(tables) > 20
    assert pa.concat_tables(tables).equals(pa.concat_tables(here.recommendations().tables()))
