"""Accuracy and time of each method at its defaults, as a Markdown table.

The time is that of `fit` and then `recommend` for all users, at k = 20.

python benchmarks/accuracy.py [--auto] [--methods NAME ...] [--data NAME ...] [--device DEVICE]
"""

import argparse
import sys

import pandas as pd

from graphrec_torch import Algorithm, Auto, Recommender, load_dataset
from graphrec_torch.benchmark.measuring import machine, timed
from graphrec_torch.data.synthetic import example_log
from graphrec_torch.evaluation import Holdout
from graphrec_torch.evaluation.metrics import Metric
from graphrec_torch.evaluation.protocols import default_split, own_test

K = 20
# Each set's usual metric.
DATA = {
    "gowalla": "recall@20",
    "yelp2018": "recall@20",
    "ml-100k": "ranking_score",
    "lastfm": "hit_accumulation",
}
METHODS = (
    "popular user_cf coview adsorption diffusion neighbors hybrid rp3beta gfcf chebycf "
    "tripartite blend"
)


def column(name: str, methods: list[str], device: str) -> dict[str, str]:
    dataset, metric = load_dataset(name), DATA[name]
    split = own_test(dataset) or default_split(dataset.log)
    holdout = Holdout.of(dataset.log, split, Recommender(device=device))
    cells = {}
    for method in methods:
        if method == "auto":
            cells[method] = cell(Auto(metric).for_split(split), holdout, metric, device)
        elif "query" in dataset.log or not Algorithm.from_config(method).needs_queries:
            cells[method] = cell(method, holdout, metric, device)
        print(name, method, cells.get(method, "needs queries"), file=sys.stderr)
    return cells


def cell(algorithm: Auto | str, holdout: Holdout, metric: str, device: str) -> str:
    model = Recommender(algorithm, device)
    seconds, _ = timed(lambda: model.fit(holdout.train).recommend(k=K), 1, model.device)
    if model.choice:
        print(model.choice, file=sys.stderr)
    value = holdout.measure(model.algorithm, metric)[metric]
    return f"{Metric.parse(metric).format(value)} | {seconds:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--auto", action="store_true", help="add a row for algo=auto")
    parser.add_argument("--methods", nargs="*", choices=METHODS.split(), default=METHODS.split())
    parser.add_argument("--data", nargs="+", choices=DATA, default=list(DATA))
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    methods = arguments.methods + ["auto"] * arguments.auto
    for method in arguments.methods:  # compiles the kernels, which is not to be timed
        Recommender(method, arguments.device).fit(example_log()[0]).recommend(k=K)
    columns = {
        f"{name} {DATA[name]} | s": column(name, methods, arguments.device)
        for name in arguments.data
    }
    table = pd.DataFrame(columns, index=methods).fillna("– | –")
    print(f"| Method | {' | '.join(table)} |\n|---|{'--:|--:|' * len(columns)}")
    for method, *cells in table.itertuples():
        print(f"| `{method}` | {' | '.join(cells)} |")
    print(f"\n{machine()}")


if __name__ == "__main__":
    main()
