"""That benchmarks run and compare fairly. No test depends on a time."""

import argparse
import importlib
import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import torch

from graphrec_torch.benchmark.measuring import AGREEMENT, disagreement
from graphrec_torch.cli.main import main
from tests import literal
from tests.cases import assert_scores, random_graph


def test_the_task_writes_a_table_json_and_a_chart(tmp_path, capsys):
    output = tmp_path / "speed.json"
    assert not main(["task=benchmark", "device=cuda", "repeats=1", "sample=50", f"output={output}"])
    rows, shown = json.loads(output.read_text())["rows"], capsys.readouterr().out
    devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    paths = [(row["device"].split(":")[0], row["backend"]) for row in rows]
    assert paths == [(device, backend) for device in devices for backend in ("torch", "auto")]
    for row in rows:
        assert list(row["seconds"]) == ["read", "build", "propagate", "rank", "write"]
        assert row["disagreement"] < AGREEMENT
        assert row["speedup"] == row["users_per_second"] / rows[0]["users_per_second"]
    assert "50 users, a random sample of" in shown
    assert output.with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_one_wrong_score_or_one_missing_item_is_a_disagreement():
    scores = np.array([[4, 2, 1], [0.04, 0.02, 0.01], [0, 0, 0]], np.float32)
    assert disagreement(scores * (1 + 1e-6), scores) < AGREEMENT
    for wrong in (0.01001, 0):
        assert disagreement(np.where(scores == scores[1, 2], wrong, scores), scores) > AGREEMENT


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module


@pytest.mark.filterwarnings("ignore:Sparse CSR")
@pytest.mark.parametrize("method", ["W", "W+aW2", "tripartite"])
@pytest.mark.parametrize("peers", ["cpu_peers", "gpu_stock"])
def test_every_peer_in_every_setting_does_the_same_job(script, method, peers):
    if peers == "cpu_peers":
        for package in ("implicit", "similaripy", "sparse_dot_topn"):
            pytest.importorskip(package)
    problems, graph = script("problems"), random_graph(0, 70, 40, 30, density=0.06)
    algorithm, users = problems.METHODS[method][0], np.arange(70)
    walk = problems.walk_of(
        algorithm, {n: sp.csr_matrix(graph.to_scipy(n)) for n in graph.edge_sets}
    )
    unseen = literal.scores(algorithm, graph).clip(0) * (literal.dense(graph) == 0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if peers == "cpu_peers":
        found = script(peers).peers(method, walk).values()
        results = [peer(walk, 5, 2)(users) for settings in found for peer in settings.values()]
    else:
        found = script(peers).forms(walk).values()
        results = [
            form(walk, 5, device)(users)() for settings in found for form in settings.values()
        ]
    assert len(results) >= 7
    for result in results:
        assert_scores(result, -np.sort(-unseen)[:, :5])


@pytest.mark.filterwarnings("ignore:Sparse CSR")
def test_the_gpu_comparison_runs_from_end_to_end(script, monkeypatch):
    """Without a GPU, device=cuda falls back, and the stock forms are sent to the CPU too."""
    peers, graph = script("peers"), random_graph(0, 70, 40)
    edges = {"user_item": sp.csr_matrix(graph.to_scipy())}
    monkeypatch.setattr(peers, "edge_sets", lambda *_: edges)
    options = argparse.Namespace(device="cuda", threads=1, repeats=1, limit=60)
    results = list(peers.compare("tiny:W", options))
    assert len(results) == 7
    assert all(result.ratio for result in results)
