"""How the whole command's time and memory grow at 1×, 3× and 10× the size, on the CPU.

    python benchmarks/scaling.py [gowalla] [search] [ratings]

Gowalla grows by copies of itself, with a tenth of the clicks going to another copy's item. The
synthetic logs reach their full sizes at 10×. Edges walked are counted for a sample of users, one
user at a time, and scaled.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp
from commands import run_command
from problems import METHODS, edge_sets, walk_of

from graphrec_torch import Graph, load_dataset
from graphrec_torch.benchmark.measuring import machine
from graphrec_torch.data.synthetic import workload
from graphrec_torch.engine.memory import format_size
from graphrec_torch.output.tables import write_table


def gowalla(times: int) -> pd.DataFrame:
    graph, rng = Graph.from_log(load_dataset("gowalla").log), np.random.default_rng(0)
    users, items = graph.to_edge_index().numpy()
    shift = np.where(rng.random(len(users)) < 0.1, rng.integers(0, times, len(users)), 0)
    copy = np.arange(times)[:, None]
    pairs = users + copy * len(graph.users), items + (copy + shift) % times * len(graph.items)
    return pd.DataFrame({"user_id": pairs[0].ravel(), "item_id": pairs[1].ravel()})


LOGS = {
    "gowalla": (gowalla, "W"),
    "search": (lambda times: workload("search-full", times / 10), "tripartite"),
    "ratings": (lambda times: workload("ratings-20m", times / 10), "W"),
}


def edges_walked(graph: Graph, method: str, sample: int = 400) -> float:
    walk, walked = walk_of(METHODS[method][0], edge_sets(graph)), 0

    def counting(x: sp.csr_matrix, n: int) -> sp.csr_matrix:
        nonlocal walked
        walked += int(np.diff(walk.matrices[n].indptr)[x.indices].sum())
        return walk.sparse_hop(x, n)

    for users in np.split(np.random.default_rng(0).choice(len(graph.users), sample), 20):
        counting(walk.front(walk.profiles[users], counting), -1)
    return walked * len(graph.users) / sample


if __name__ == "__main__":
    if set(sys.argv[1:]) - set(LOGS):
        raise SystemExit(__doc__)
    print(machine(), "\n\n| Log | Size | Users | Rows | Edges walked | Seconds | Peak memory |")
    print("|---" * 7 + "|")
    for name in sys.argv[1:] or LOGS:
        make, method = LOGS[name]
        algorithm, k = METHODS[method]
        for times in (1, 3, 10):
            log = make(times)
            graph = Graph.from_log(log)
            size = f"{len(graph.users):,} | {len(log):,} | {edges_walked(graph, method):.2g}"
            with TemporaryDirectory() as folder:
                source, output = Path(folder) / "log.csv", Path(folder) / "lists.parquet"
                write_table(source, [pa.table(log)])
                settings = f"algo={algorithm.name}", f"k={k}", "device=cpu", f"output={output}"
                seconds, peak = run_command(f"data.path={source}", *settings)
            print(
                f"| {name} | {times}× | {size} | {seconds:.1f} | {format_size(peak)} |", flush=True
            )
