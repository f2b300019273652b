"""`neighbors` beside sparse-dot-topn, both pruned to 100 neighbours an item, in one run.

The clock runs from SciPy matrices to everybody's lists of 20. Ties at the cut differ between the
two, so they are compared by recall, on the sets that have test rows.

python benchmarks/pruned.py [DATA ...]
"""

import statistics
import sys
from functools import partial

import cpu_peers
import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from problems import load_log, walk_of

from graphrec_torch import Diffusion, Graph, Neighbors, Recommender, evaluate, load_dataset
from graphrec_torch.benchmark.agreement import TopK
from graphrec_torch.benchmark.measuring import machine, timed
from graphrec_torch.data.synthetic import WORKLOADS

N, K, REPEATS = 100, 20, 5


def ours(clicks: sp.csr_matrix) -> pd.DataFrame:
    return Recommender(Neighbors(n=N), "cpu").fit(Graph(clicks)).recommend(k=K)


def peer(clicks: sp.csr_matrix) -> TopK:
    walk = walk_of(Diffusion(), {"user_item": clicks})
    rank = cpu_peers.topn_from_items(walk, K, torch.get_num_threads(), neighbors=N)
    return rank(np.arange(clicks.shape[0]))


def recall(
    name: str, graph: Graph, users: np.ndarray, items: np.ndarray, scores: np.ndarray
) -> str:
    if name in WORKLOADS:
        return "–"
    data = load_dataset(name)
    lists = pd.DataFrame(
        {"user_id": graph.users[users], "item_id": graph.items[items], "score": scores}
    )
    found = evaluate({"lists": lists[scores > 0]}, data, k=K, metrics="recall")
    return f"{found['lists'][f'recall@{K}']:.4f}"


def one_user(graph: Graph, algorithm: str) -> str:
    """The mean milliseconds of `recommend`, and of the engine's part in it."""
    recommender = Recommender(algorithm, "cpu").fit(graph)
    users, calls, ranking = graph.users[:: len(graph.users) // 1000], [], []
    recommender.recommend(users[:1], K)
    for user in users:
        calls.append(timed(partial(recommender.recommend, [user], K), 1)[0])
    for asked in [recommender.recommendations([user], K) for user in users]:
        job = asked.profiles, K, asked.excluded
        ranking.append(timed(lambda: list(asked.engine.top_k(*job)), 1)[0])  # noqa: B023
    return f"{1e3 * statistics.fmean(calls):.2f} ({1e3 * statistics.fmean(ranking):.2f})"


def row(name: str) -> list[str]:
    graph = Graph.from_log(load_log(name))
    clicks = sp.csr_matrix(graph.to_scipy())
    table, lists = ours(clicks), peer(clicks)
    pairs = [[timed(partial(run, clicks), 1)[0] for run in (ours, peer)] for _ in range(REPEATS)]
    own, theirs = np.median(pairs, 0)
    users = np.arange(len(lists.items)).repeat(K)
    return [
        f"{name} | {own:.2f} | {theirs:.2f} | {theirs / own:.1f}×",
        recall(name, graph, *(table[key].to_numpy() for key in ("user_id", "item_id", "score"))),
        recall(name, graph, users, lists.items.ravel(), lists.scores.ravel()),
        *(one_user(graph, algorithm) for algorithm in ("neighbors", "diffusion")),
    ]


if __name__ == "__main__":
    print(machine(), "\n\n| Data | Ours, s | Peer, s | Lead | Our recall | Its recall", end="")
    print(" | One user, ms | With exact diffusion |\n|---|" + "--:|" * 7)
    for name in sys.argv[1:] or ("gowalla", "yelp2018", "shop"):
        print("|", " | ".join(row(name)), "|", flush=True)
