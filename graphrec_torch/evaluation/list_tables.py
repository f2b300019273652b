"""Lists that another library made, brought into a holdout's positions."""

import warnings
from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphrec_torch.data.log import as_log
from graphrec_torch.data.reading.columns import plain
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.holdout import Holdout
from graphrec_torch.evaluation.measurement import Measurement
from graphrec_torch.evaluation.metrics import HitAccumulation, Metric
from graphrec_torch.evaluation.scorecard import BLOCK_ENTRIES
from graphrec_torch.evaluation.splits import codes
from graphrec_torch.graph.vocabulary import Vocabulary
from graphrec_torch.kernels.csr import Csr

# The usual names of the column that orders a list. The first one found is used.
RANKS = ("rank", "ranks", "ranking", "position")
SCORES = (
    *("score", "prediction", "predictions", "pred", "predicted", "predictedscore"),
    *(
        "predictedrating",
        "ypred",
        "est",
        "estimate",
        "scores",
        "probability",
        "proba",
        "similarity",
    ),
)
# Some libraries call their scores so, but beside another number these may be the true answers.
LONE_SCORES = ("rating", "relevance")


def measure_table(
    holdout: Holdout, table: pd.DataFrame, metrics: list[Metric], named: bool
) -> Measurement:
    """Measure `user_id, item_id` rows, ordered by a rank, or else a score, or else as they come.

    Unless the metrics were `named`, lists too short for the hit accumulation go without it.
    The lists are taken as they are: a seen, unknown or repeated item keeps its rank as a miss.
    """
    graph, users, lists = holdout.graph, len(holdout.users), _ranked(table)
    lists["row"] = Vocabulary(holdout.user_ids).find(lists["user_id"])
    lists["item"] = graph.find("items", lists["item_id"])
    lists = lists[lists["row"] >= 0].sort_values("row", kind="stable")
    if lists.empty or (lists["item"] < 0).all():
        raise InputError(
            "The table of recommendations has no known item for any test user. "
            "It must use the log's own ids."
        )
    lists["column"] = lists.groupby("row").cumcount()
    longest = lists["column"].max() + 1
    too_deep = [metric for metric in metrics if longest < metric.k <= holdout.seen.width]
    if not named:
        metrics = [m for m in metrics if m != HitAccumulation() or m not in too_deep]
    lists = lists[lists["column"] < max(metric.k for metric in metrics)]
    valid = lists[(lists["item"] >= 0) & ~lists.duplicated(["row", "item"])]
    rows, items, columns = torch.tensor(valid[["row", "item", "column"]].to_numpy().T, device="cpu")
    listed, seen = Csr.from_pairs(rows, items, users, holdout.seen.width), holdout.seen.to("cpu")
    flaws = {
        "test users without a list": users - lists["row"].nunique(),
        "unknown or repeated items": len(lists) - len(valid),
        "items seen in training": len(items) + len(seen.indices) - len((listed | seen).indices),
    }
    if found := [f"{flaw} ({count:,})" for flaw, count in flaws.items() if count]:
        warnings.warn(f"The table has {', '.join(found)}. They count as misses.", stacklevel=3)
    if unfair := [str(metric) for metric in metrics if metric in too_deep]:
        warnings.warn(
            f"The table's lists end at rank {longest}, too soon for {', '.join(unfair)}. "
            "Make them longer, or lower k.",
            stacklevel=3,
        )
    return holdout.judge(metrics, _blocks(listed, rows, items, columns))


def _ranked(table: pd.DataFrame) -> pd.DataFrame:
    table = as_log(table, query=False, timestamp=False, event=False).reset_index(drop=True)
    lists, column = table[["user_id", "item_id"]], _order_column(table)
    if column is None:
        return lists.copy()
    keys = pd.to_numeric(table[column], errors="coerce").astype(float)
    if keys.hasnans:
        raise InputError(f"The table's {column} column must hold a number in every row.")
    ties = codes(table["item_id"])  # so that the order of the rows does not matter
    return lists.take(np.lexsort([ties, keys if plain(str(column)) in RANKS else -keys]))


def _order_column(table: pd.DataFrame) -> Hashable | None:
    """The column of ranks or scores, or None if the table has no numbers but its ids."""
    names = {plain(str(name)): name for name in table}
    numeric = list(table.drop(columns=["user_id", "item_id"]).select_dtypes("number"))
    for usual in (*RANKS, *SCORES, *(LONE_SCORES if len(numeric) == 1 else ())):
        if usual in names:
            return names[usual]
    if numeric:
        raise InputError(
            f"The table has numbers in {', '.join(map(str, numeric))}, which may order its lists. "
            "Rename that column to score (highest first) or rank (lowest first), or drop the "
            "numbers to keep the order of the rows."
        )
    return None


def _blocks(
    listed: Csr, rows: Tensor, items: Tensor, columns: Tensor
) -> Iterator[tuple[int, Tensor]]:
    depth = int(columns.max()) + 1 if len(columns) else 1
    size = max(BLOCK_ENTRIES // depth, 1)
    for first in range(0, len(listed), size):
        stop = min(first + size, len(listed))
        own = slice(int(listed.indptr[first]), int(listed.indptr[stop]))
        block = items.new_full((stop - first, depth), -1)
        block[rows[own] - first, columns[own]] = items[own]
        yield first, block
