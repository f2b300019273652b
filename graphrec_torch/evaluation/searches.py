"""How well searches find the item that was clicked."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
import torch

from graphrec_torch.data.datasets import Dataset
from graphrec_torch.data.foreign import TableLike, is_table
from graphrec_torch.data.log import as_log
from graphrec_torch.engine import Engine
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.evaluation.protocols import BY_TIME, published
from graphrec_torch.evaluation.splits import Split, TimeSplit, check_split, codes, is_click
from graphrec_torch.formula.algorithm import AlgorithmLike, as_algorithm
from graphrec_torch.formula.histories import InGraph, InOtherLog
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.search import Search
from graphrec_torch.graph.vocabulary import Vocabulary
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.recommender import Recommender
from graphrec_torch.recommender.model import Model
from graphrec_torch.recommender.searching import Searcher, as_texts
from graphrec_torch.threads import thread_limit

Method = Search | AlgorithmLike
METHODS: Mapping[str, Method] = {
    "search": Search(),
    "click counts": Search(backoff=0, recency=False),
}


def search_split(log: pd.DataFrame) -> Split:
    """A named set's own cut by time, or else the latest tenth of the rows."""
    usual = published(log)
    return usual.split if usual and isinstance(usual.split, TimeSplit) else BY_TIME


def evaluate_search(
    log: TableLike | Dataset,
    test: TableLike | Split | None = None,
    *,
    k: int = 5,
    methods: Mapping[str, Method] = METHODS,
    recommender: Recommender | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """`method, queries, clicks, mrr@k, hit_rate@k`: how high each test click's item is listed.

    Every click after a query counts, and `queries` is "all", "known" or "unseen" in training.
    `test` is a split or the test rows; by default it is `search_split`. A method is a `Search`, or
    an algorithm that gets the query as a user's whole history. Other keywords, such as `catalog`
    and `device`, are `Recommender`'s, or come with `recommender`.
    """
    check_whole("k", k, 1)
    if recommender and settings:
        raise InputError(f"Give {', '.join(settings)} to the recommender, or leave that out.")
    if isinstance(log, Dataset):
        log, settings = log.log, {"catalog": log.catalog} | settings
    recommender, train = recommender or Recommender(**settings), as_log(log, query=True)
    if not isinstance(methods, Mapping):
        raise InputError("methods maps labels to methods, as in {'paper': 'tripartite'}.")
    if is_table(test):
        later = test
    else:
        check_split(split := search_split(train) if test is None else test)
        train, later = cast(Split, split)(train)
    rows = as_log(later, query=True, timestamp=False)
    queries, asked, _ = Vocabulary.encode(rows["query"], recommender.fold_queries, True)
    counts = is_click(rows, codes(rows["item_id"])) & (asked >= 0)
    if "weight" in rows and recommender.weights == "weight":
        counts &= ~(rows["weight"] <= 0).to_numpy()
    if not counts.any():
        raise InputError("No test row has both a query and a click.")
    hops = Hops(recommender.graph_of(train), settings=recommender.settings)
    texts, asked = as_texts(queries.array), asked[counts]
    clicked = hops.graph.find("items", rows["item_id"][counts])
    is_known = hops.graph.find("queries", texts)[asked] >= 0
    groups = {"all": np.ones_like(is_known), "known": is_known, "unseen": ~is_known}
    found = []
    for label, method in methods.items():
        with thread_limit(recommender.settings.threads):
            engine, profiles = _served(method, hops, texts)
            lists = torch.cat([block.items.cpu() for block in engine.top_k(profiles, k)]).numpy()
        hits = (lists[asked] == clicked[:, None]) & (clicked >= 0)[:, None]
        reciprocal = hits @ (1 / np.arange(1, hits.shape[1] + 1))
        for group, mask in groups.items():
            own = reciprocal[mask]
            means = (own.mean(), (own > 0).mean()) if len(own) else (math.nan, math.nan)
            found.append((label, group, len(own), *means))
    return pd.DataFrame(found, columns=["method", "queries", "clicks", f"mrr@{k}", f"hit_rate@{k}"])


def _served(method: Method, hops: Hops, texts: Sequence[str]) -> tuple[Engine, Csr]:
    if isinstance(method, Search):
        searcher = Searcher(method, hops)
        return searcher.engine, searcher.profiles(texts)
    model, now = Model(as_algorithm(method), hops), hops.graph.last_time
    if not model.uses_queries:
        raise model.algorithm.meaningless("evaluate_search", "does not use queries")
    log = pd.DataFrame({"user_id": range(len(texts)), "item_id": None, "query": texts})
    logged = Hops(hops.graph.of_other_users(log.assign(timestamp=now))[0])
    nobody = torch.full((len(texts),), -1, device=hops.like.device)
    return model.engine, model.profiles(InOtherLog(InGraph(logged, None), InGraph(hops, nobody)))
