"""That every peer does the same job as we do, and is timed fairly."""

from argparse import Namespace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from graphrec_torch.benchmark import measuring
from tests import literal
from tests.cases import assert_scores, needs_gpu, random_graph

pytestmark = pytest.mark.filterwarnings("ignore:Sparse CSR")


@pytest.fixture
def cpu_peers(script):
    for package in ("implicit", "similaripy", "sparse_dot_topn"):
        pytest.importorskip(package)
    return script("cpu_peers")


@pytest.mark.parametrize("method", ["W", "W+aW2", "tripartite"])
@pytest.mark.parametrize("stock_on", [None, "cpu", pytest.param("cuda", marks=needs_gpu)])
def test_every_peer_in_every_setting_does_the_same_job(script, request, method, stock_on):
    problems, graph = script("problems"), random_graph(0, 70, 40, 30, density=0.06)
    algorithm, users = problems.METHODS[method][0], np.arange(70)
    walk = problems.walk_of(algorithm, problems.edge_sets(graph))
    unseen = literal.scores(algorithm, graph).clip(0) * (literal.dense(graph) == 0)
    if stock_on:
        forms = [
            form for found in script("gpu_stock").forms(walk).values() for form in found.values()
        ]
        results = [
            problems.joined(form(walk, 5, torch.device(stock_on))(users)()) for form in forms
        ]
    else:
        found = request.getfixturevalue("cpu_peers").peers(method, walk).values()
        results = [peer(walk, 5, 2)(users) for settings in found for peer in settings.values()]
    assert len(results) >= 7
    for items, scores in results:
        assert_scores(scores, -np.sort(-unseen)[:, :5])
        assert_scores(scores, np.take_along_axis(unseen, items, 1) * (scores > 0))


@pytest.mark.parametrize("job", ["check-ins*0.003:W", "search-sample*0.02:tripartite"])
def test_only_a_peer_with_wrong_items_goes_without_a_ratio(script, cpu_peers, monkeypatch, job):
    right = cpu_peers.topn_from_users

    def wrong(*arguments):
        rank = right(*arguments)
        return lambda users: (lists := rank(users))._replace(items=lists.items + 1)

    found = {"right": {"": right}, "wrong": {"": wrong}}
    monkeypatch.setattr(cpu_peers, "peers", lambda *_: dict(found))
    results = list(script("peers").compare(job, Namespace(threads=1, repeats=1, limit=60)))
    assert {"graphrec-torch", "right", "backend=torch"} < {result.name for result in results}
    assert [result.name for result in results if not result.ratio] == ["wrong"]


def test_a_sample_is_scaled_without_its_fixed_costs(script, monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def spend(seconds):
        clock.now += seconds

    def contender():
        spend(50)
        return lambda users: lambda: spend(3 + len(users) / 1000)

    monkeypatch.setattr(measuring, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    watch = script("timing").Stopwatch(np.arange(10**5), 10**5, torch.device("cpu"), 1, limit=10)
    asked = watch.sample(watch.estimate(contender))
    assert len(asked) == pytest.approx(10_000, rel=0.01)
    assert watch.running(contender, asked)[0] == pytest.approx(103, rel=0.001)
    assert watch.whole(contender, asked, slow=True)[0] == pytest.approx(153, rel=0.001)
