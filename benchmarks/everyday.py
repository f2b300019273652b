"""All that surrounds the kernels, each beside its yardstick, on the CPU.

python benchmarks/everyday.py [NAME ...]
"""

import os
import statistics
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
import torch
from commands import run_command, run_python
from pyarrow import csv, parquet

from graphrec_torch import Diffusion, Graph, Recommender, load_dataset, read_log
from graphrec_torch.benchmark.measuring import machine, timed
from graphrec_torch.data.synthetic import workload
from graphrec_torch.evaluation import Holdout
from graphrec_torch.output.tables import write_table

Line = tuple[str, float, str, float]  # what was timed, its seconds, the yardstick, its seconds
scratch = TemporaryDirectory()
FOLDER = Path(scratch.name)
gowalla = cache(partial(load_dataset, "gowalla"))


def seconds(run: Callable[[], Any], repeats: int = 5) -> float:
    run()
    return timed(run, repeats)[0]


def command_seconds(run: Callable[[], tuple[float, int]]) -> float:
    return statistics.median(run()[0] for _ in range(5))


@cache
def search_csv(scale: float = 1) -> Path:
    write_table(path := FOLDER / f"search-{scale}.csv", [pa.table(workload("search-full", scale))])
    return path


def reading() -> Iterator[Line]:
    def with_pandas() -> list[sp.csr_matrix]:
        log = pd.read_csv(search_csv())
        user, query, item = (pd.factorize(log[c])[0] for c in ("user_id", "query", "item_id"))
        pairs = [np.stack(pair) for pair in ((user, item), (user, query), (query, item))]
        pairs = [pair[:, (pair >= 0).all(0)] for pair in pairs]
        return [sp.csr_matrix((np.ones(pair.shape[1], np.float32), pair)) for pair in pairs]

    ours = seconds(lambda: Graph.from_log(read_log(search_csv(), timestamp=False)), 3)
    yield "search-full CSV to graph", ours, "pandas and SciPy", timed(with_pandas, 3)[0]


def writing() -> Iterator[Line]:
    tables = list(Recommender(device="cpu").fit(gowalla().log).recommendations(k=100).tables())
    whole = pa.concat_tables(tables)
    for suffix, own in {"csv": csv.write_csv, "parquet": parquet.write_table}.items():
        path = FOLDER / f"lists.{suffix}"
        ours = seconds(partial(write_table, path, tables))
        yield (
            f"{len(whole):,} rows to {suffix}",
            ours,
            "pyarrow",
            seconds(partial(own, whole, path)),
        )


def starting() -> Iterator[Line]:
    env = os.environ | {"NUMBA_CACHE_DIR": str(FOLDER / "kernels")}
    example = partial(run_command, "algo=tripartite", "device=cpu", env=env)
    first, later = example()[0], command_seconds(example)
    yield "the example, first run", first, "a later run", later
    yield (
        "the example",
        later,
        "import torch",
        command_seconds(partial(run_python, "-c", "import torch")),
    )


def serving() -> Iterator[Line]:
    log = gowalla().log
    model, users = Recommender(device="cpu").fit(log), log["user_id"].drop_duplicates()[::100]
    histories = log[log["user_id"].isin(users)].groupby("user_id")["item_id"].agg(list)
    calls = {
        "recommend, one user": lambda user: model.recommend([user], k=20),
        "recommend_for": lambda user: model.recommend_for(histories[user], k=20),
        "explain": lambda user: model.explain(user, histories[user][0]),
    }
    for name, call in calls.items():
        call(users.iloc[0])
        each = [timed(partial(call, user), 1)[0] for user in users]
        yield f"{name}, median", statistics.median(each), "99th percentile", np.quantile(each, 0.99)


def updating() -> Iterator[Line]:
    log = gowalla().log.sample(frac=1, random_state=0)
    old, new = log[len(log) // 100 :], log[: len(log) // 100]
    fitted = [Recommender(device="cpu").fit(old) for _ in range(6)]
    ours = seconds(lambda: fitted.pop().partial_fit(new))
    yield (
        "partial_fit of 1%",
        ours,
        "a fresh fit",
        seconds(lambda: Recommender(device="cpu").fit(log)),
    )


def forgetting() -> Iterator[Line]:
    log = gowalla().log
    fitted = [Recommender(device="cpu").fit(log) for _ in range(6)]
    ours = seconds(lambda: fitted.pop().forget(users=[log["user_id"].iloc[0]]))
    yield "forget one user", ours, "a fit", seconds(lambda: Recommender(device="cpu").fit(log))


def recency() -> Iterator[Line]:
    for name in ("amazon-beauty", "diginetica-sessions", "movietweetings"):
        log = load_dataset(name).log

        def job(algorithm: str, log: pd.DataFrame = log) -> float:
            return seconds(lambda: Recommender(algorithm, "cpu").fit(log).recommend(k=20))

        yield f"recent on {name}", job("recent"), "diffusion", job("diffusion")


def sessions() -> Iterator[Line]:
    data, model = load_dataset("diginetica-sessions"), Recommender("transitions", "cpu")
    options = {"history": data.histories, "k": 20, "exclude_seen": False}
    ours = seconds(lambda: model.fit(data.log).recommend(**options), 3)
    yield "transitions on Diginetica's histories", ours, "fit", seconds(lambda: model.fit(data.log))


def training() -> Iterator[Line]:
    warnings.filterwarnings("ignore", "Sparse CSR tensor support")
    graph = Graph.from_log(gowalla().log)
    layer, clicks = Diffusion().operator(graph), graph.user_item
    x = torch.rand(64, len(graph.items), requires_grad=True)
    per_user, per_item = (1 / clicks.sum(axis).to_dense()[:, None] for axis in (1, 0))

    def step(forward: Callable[[torch.Tensor], torch.Tensor]) -> float:
        return seconds(lambda: torch.autograd.grad(forward(x), x, x.detach()), 15)

    def stock(there: torch.Tensor, back: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
        users = torch.sparse.mm(there, (x.T * per_item).contiguous())
        return torch.sparse.mm(back, users * per_user).T

    coo = clicks, clicks.t().coalesce()
    for name, hops in {"COO": coo, "CSR": [hop.to_sparse_csr() for hop in coo]}.items():
        torch.testing.assert_close(layer(x), stock(*hops, x), rtol=1e-4, atol=1e-5)
        yield (
            "forward and backward, 64 columns",
            step(layer),
            f"torch.sparse.mm, {name}",
            step(partial(stock, *hops)),
        )


def evaluating() -> Iterator[Line]:
    holdout = Holdout(gowalla().log, gowalla().test, Recommender(device="cpu"))
    metrics = [
        "hits",
        "recall",
        "precision",
        "ndcg",
        "mrr",
        "coverage",
        "novelty",
        "personalisation",
    ]
    ours = seconds(lambda: holdout.measure(Diffusion(), metrics, 20))
    plain = seconds(lambda: Recommender(device="cpu").fit(holdout.graph).recommend(k=20))
    yield "every top-20 metric", ours, "recommending", plain


def threading() -> Iterator[Line]:
    for name in ("gowalla", "yelp2018", "ml-1m-split"):
        graph = Graph.from_log(load_dataset(name).log)

        def job(threads: int, graph: Graph = graph) -> float:
            torch.set_num_threads(threads)
            return seconds(lambda: Recommender(device="cpu").fit(graph).recommend(k=20), 9)

        one = job(1)
        yield f"{name}, two threads", job(2), "one thread", one


def _on_workers(name: str, *settings: str) -> Line:
    def job(workers: int) -> float:
        cluster = "cluster=local", f"cluster.workers={workers}", f"threads={workers}", "device=cpu"
        return run_command(*settings, *cluster, f"output={FOLDER / 'lists.parquet'}")[0]

    return f"{name}, two Dask workers", job(2), "one worker", job(1)


def distributing_dense() -> Iterator[Line]:
    settings = "data=yelp2018", "algo=adsorption", "algo.rounds=22"
    yield _on_workers("22 rounds of adsorption on yelp2018", *settings)


def distributing_sparse() -> Iterator[Line]:
    yield _on_workers("search-full at 0.3", f"data.path={search_csv(0.3)}", "algo=tripartite")


ALL = [reading, writing, starting, serving, updating, training, evaluating, threading]
ALL += [forgetting, recency, sessions, distributing_dense, distributing_sparse]

if __name__ == "__main__":
    known = {measure.__name__: measure for measure in ALL}
    if set(sys.argv[1:]) - set(known):
        raise SystemExit(f"{__doc__}\nNames: {', '.join(known)}")
    print(machine(), "\n\n| Timed | Seconds | Beside | Seconds |\n|---|---|---|---|")
    for name in sys.argv[1:] or known:
        for what, ours, yardstick, theirs in known[name]():
            print(f"| {what} | {ours:.3g} | {yardstick} | {theirs:.3g} |", flush=True)
