"""Accuracy on logs with times, each under its usual protocol, as a Markdown table.

Our methods run at their defaults, and `auto` searches on the training rows. implicit's ALS and EASE
get the best of a grid, on a validation part that is cut like the test part. They run where the test
users are in the training graph, and the items are few enough for EASE's dense inverse.

python benchmarks/time_and_order.py [--methods NAME ...] [--data NAME ...]
"""

import argparse
import itertools
import sys
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch

from graphrec_torch import Auto, Recommender, load_dataset
from graphrec_torch.evaluation import Holdout
from graphrec_torch.evaluation.protocols import PUBLISHED, own_test
from graphrec_torch.evaluation.scores import Scores, ScoreSource

METRICS = {
    "online-retail": "recall@20",
    "movietweetings": "recall@20",
    "amazon-beauty": "ndcg@10",
    "diginetica-sessions": "hit_rate@20",
}
OURS = ("diffusion", "trending", "recent", "transitions", "auto")
WITH_CATALOG = ("attributes", "auto+catalog")
PEER_DATA = ("online-retail", "movietweetings")


def als(clicks: sp.csr_matrix, factors: int, penalty: float, alpha: float) -> ScoreSource:
    from implicit.cpu.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(factors, penalty, alpha, random_state=0)
    model.fit(clicks, show_progress=False)
    return model.user_factors, model.item_factors


def ease(clicks: sp.csr_matrix, penalty: float) -> ScoreSource:
    gram = torch.from_numpy((clicks.T @ clicks).toarray())
    gram.diagonal().add_(penalty)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
    weights = (-inverse / inverse.diagonal()).fill_diagonal_(0)
    return clicks @ weights.numpy()


PEERS: dict[str, tuple[Callable[..., ScoreSource], list[tuple[float, ...]]]] = {
    "als": (als, list(itertools.product((8, 32, 128), (10, 100, 300), (2, 10)))),
    "ease": (ease, [(100,), (300,), (1000,), (3000,)]),
}


def peer_figure(name: str, validation: Holdout, test: Holdout, metric: str) -> float:
    fit, grid = PEERS[name]

    def measure(holdout: Holdout, settings: tuple[float, ...]) -> float:
        graph = holdout.recommender.graph_of(holdout.train)
        clicks = sp.csr_matrix(graph.to_scipy("user_item"), dtype=np.float32)
        scores = Scores(fit(clicks, *settings), users=graph.users, items=graph.items)
        return holdout.measure(scores, metric)[metric]

    best = max(grid, key=lambda settings: measure(validation, settings))
    print(name, "chose", best, file=sys.stderr)
    return measure(test, best)


def figures(name: str, methods: list[str]) -> Iterator[tuple[str, float]]:
    dataset, metric, usual = load_dataset(name), METRICS[name], PUBLISHED[name]
    split = own_test(dataset) or usual.split
    test = Holdout.of(dataset.log, split, exclude_seen=usual.exclude_seen)
    for method in methods:
        if method in WITH_CATALOG and dataset.catalog is None:
            continue
        if method in (*OURS, *WITH_CATALOG):
            own = test
            if method in WITH_CATALOG:
                own = Holdout.of(dataset.log, split, Recommender(catalog=dataset.catalog))
            measured = own.measure(Auto(metric) if method.startswith("auto") else method, metric)
            print(name, method, measured[metric], measured.choice or "", file=sys.stderr)
            yield method, measured[metric]
        elif name in PEER_DATA:
            validation = Holdout.of(test.train, usual.split.validation())
            yield method, peer_figure(method, validation, test, metric)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    methods = [*OURS, *WITH_CATALOG, *PEERS]
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--data", nargs="+", choices=METRICS, default=list(METRICS))
    asked = parser.parse_args()
    columns = {f"{name} {METRICS[name]}": dict(figures(name, asked.methods)) for name in asked.data}
    table = pd.DataFrame(columns, index=asked.methods).map("{:.4f}".format, na_action="ignore")
    print(f"| Method | {' | '.join(table)} |\n|---|{'--:|' * len(columns)}")
    for method, *cells in table.fillna("–").itertuples():
        print(f"| `{method}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
