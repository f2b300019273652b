"""Search and the catalogue: accuracy on real logs, and time and memory.

python benchmarks/search.py [NAME ...]
"""

import statistics
import sys
from functools import partial
from multiprocessing import get_context

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa

from graphrec_torch import Recommender, Search, Tripartite, evaluate, evaluate_search, load_dataset
from graphrec_torch.benchmark.measuring import machine, timed
from graphrec_torch.data.synthetic import workload
from graphrec_torch.evaluation import TimeSplit
from graphrec_torch.evaluation.searches import search_split


def accuracy() -> None:
    """Best Buy's clicks, on the two weeks that the defaults were chosen on and on the test rows."""
    data = load_dataset("bestbuy-xbox")
    methods = {
        "tripartite": Tripartite(),
        "tripartite, exponent 1": Tripartite(exponent=1),
        "click counts": Search(backoff=0, recency=False),
        "search, no titles or times": Search(titles=0, recency=False),
        "search, no titles": Search(titles=0),
        "search": Search(),
    }
    train, _ = search_split(data.log)(data.log)
    for name, log, test in (
        ("validation", train, TimeSplit("2011-10-04")),
        ("test", data.log, None),
    ):
        table = evaluate_search(log, test, methods=methods, catalog=data.catalog)
        table = table.pivot_table("mrr@5", "method", "queries", sort=False)
        print(f"\nMRR@5, {name}\n{table.round(3)}")


def personal() -> None:
    """MRR@5 of the searches of users who had clicked before, on the validation weeks."""
    data = load_dataset("bestbuy-xbox")
    train, test = TimeSplit("2011-10-04")(search_split(data.log)(data.log)[0])
    model = Recommender().fit(train, catalog=data.catalog)
    test = test[test["user_id"].isin(train["user_id"])]
    for strength in (0, 0.5, 1, 2, 4):
        settings, found = Search(personal=strength), []
        for user, query, item in test[["user_id", "query", "item_id"]].itertuples(index=False):
            listed = model.search([query], 5, user=user, settings=settings)
            found.append((1 / listed["rank"][listed["item_id"] == item]).sum())
        print(f"personal={strength}: {statistics.fmean(found):.3f} over {len(found)} clicks")


def new_items() -> None:
    """Beauty without any click on a tenth of its items. Their clicks are the test pairs."""
    data, k = load_dataset("amazon-beauty"), 10
    items = np.sort(data.log["item_id"].unique())
    hidden = np.random.default_rng(0).choice(items, len(items) // 10, replace=False)
    is_hidden = data.log["item_id"].isin(hidden)
    train, test = data.log[~is_hidden], data.log[is_hidden]
    model = Recommender("attributes").fit(train, catalog=data.catalog)
    seen = train.groupby("user_id")["item_id"].nunique()
    unseen = len(items) - seen.reindex(test["user_id"].unique()).dropna()
    for among, allowed, chance in (("all", None, k / unseen), ("new", hidden, [k / len(hidden)])):
        lists = model.recommend(k=k, items=allowed)
        recall = evaluate({"attributes": lists}, train, test, k=k, metrics="recall")["attributes"]
        listed = lists.loc[lists["item_id"].isin(hidden), "item_id"].nunique()
        print(
            f"Among {among} items: recall@{k} {recall[f'recall@{k}']:.4f}, at random "
            f"{np.mean(chance):.4f}; {listed:,} of {len(hidden):,} are listed"
        )


def latency() -> None:
    data = load_dataset("bestbuy-xbox")
    train, test = search_split(data.log)(data.log)
    model = Recommender(device="cpu").fit(train, catalog=data.catalog)
    model.search(["halo"])
    each = [timed(partial(model.search, [query], 5), 1)[0] * 1e3 for query in test["query"][:2000]]
    print(f"One search: {statistics.median(each):.2f} ms; {np.quantile(each, 0.99):.2f} at 99%")


def _memory_at(scale: float) -> None:
    model = Recommender(device="cpu").fit(workload("search-full", scale))
    text = pd.Series(model.graph.queries).str.len()
    before = _resident()
    seconds = timed(partial(model.search, ["q12345x"]), 1)[0]
    held = _resident() - before
    again = timed(partial(model.search, ["q54321x"]), 5)[0]
    print(
        f"search-full at {scale}: {text.sum():,} characters, {held / 2**20:,.0f} MiB; "
        f"the first search {seconds:.1f} s, a later one {again * 1e3:.0f} ms",
        flush=True,
    )


def _resident() -> int:
    pa.default_memory_pool().release_unused()
    return psutil.Process().memory_info().rss


def memory() -> None:
    """A process for each size, since one would reuse the memory that the last has freed."""
    with get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        pool.map(_memory_at, (0.25, 0.5, 1), chunksize=1)


if __name__ == "__main__":
    known = {run.__name__: run for run in (accuracy, personal, new_items, latency, memory)}
    if set(sys.argv[1:]) - set(known):
        raise SystemExit(f"{__doc__}\nNames: {', '.join(known)}")
    print(machine())
    for name in sys.argv[1:] or known:
        known[name]()
