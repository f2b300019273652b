"""Time every algorithm on every device and backend, stage by stage."""

import multiprocessing
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import torch

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.benchmark import measuring
from graphrec_torch.benchmark.agreement import AGREEMENT, TopK, disagreement
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.output.tables import write_table
from graphrec_torch.recommender import Recommender

STAGES = ("read", "build", "propagate", "rank", "write")
PLAIN_WORK = 5e10  # users × rows; about half a minute of `backend=torch` on a CPU


@dataclass(frozen=True)
class Row:
    """Median seconds by stage. `speedup` is over the first row of the algorithm, if they agree.

    `users_per_second` and `speedup` count the propagate and rank stages.
    """

    algorithm: str
    device: str
    backend: str
    plan: str
    users: int
    all_users: int
    seconds: dict[str, float]
    users_per_second: float
    peak_bytes: int
    disagreement: float = 0.0
    speedup: float | None = None


def benchmark(
    read: Callable[[], pd.DataFrame],
    algorithms: Sequence[Algorithm],
    *,
    k: int = 10,
    repeats: int = 3,
    sample: int | None = None,
    seed: int = 0,
    devices: Sequence[str] | None = None,
    backends: Sequence[str] | None = None,
    **options: Any,
) -> Iterator[Row]:
    """Yield a row for each algorithm, device and backend. `options` go to the `Recommender`.

    All rows time the same users: a seeded `sample` of them, which by default is as many as
    `backend=torch` can manage. Each row runs in a new process, so that its memory is its own.
    """
    check_whole("repeats", repeats, 1)
    check_whole("k", k, 1)
    if sample is not None:
        check_whole("sample", sample, 1)
    devices = devices or ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]
    backends = backends or [
        "torch",
        *(["torch_sparse"] if find_spec("torch_sparse") else []),
        "auto",
    ]
    # A device that falls back to the CPU is measured once, as the CPU.
    paths = dict.fromkeys(
        (str(Recommender(device=device, backend=backend, **options).device), backend)
        for device in devices
        for backend in backends
    )
    read()
    reading, log = measuring.timed(read, repeats)
    sample = sample or max(int(PLAIN_WORK / len(log)), 256)
    spawn = multiprocessing.get_context("spawn")
    for algorithm in algorithms:
        first: tuple[Row, TopK] | None = None
        for device, backend in paths:
            recommender = Recommender(algorithm, device, backend=backend, **options)
            with ProcessPoolExecutor(1, spawn) as process:
                row, lists, longer = process.submit(
                    _run, recommender, log, k, repeats, sample, seed, first is None
                ).result()
            first = first or (row, longer)
            difference = disagreement(lists, first[1])
            agrees = difference <= AGREEMENT
            yield replace(
                row,
                seconds={"read": reading} | row.seconds,
                disagreement=difference,
                speedup=row.users_per_second / first[0].users_per_second if agrees else None,
            )


def _run(
    recommender: Recommender,
    log: pd.DataFrame,
    k: int,
    repeats: int,
    sample: int,
    seed: int,
    is_reference: bool,
) -> tuple[Row, TopK, TopK]:
    """The row, its lists, and those lists again: one item longer, if the row is the reference."""
    device = recommender.device
    if device.type == "cuda" and not torch.cuda.is_available():
        raise InputError(
            f"The benchmark runs each row in a new process, and that one cannot use {device}. "
            "Check CUDA_VISIBLE_DEVICES, or use device=cpu."
        )
    timed = partial(measuring.timed, repeats=repeats, device=device)

    def build() -> None:
        recommender.fit(log).recommend(recommender.graph.users[:1], k)  # lays the graph out

    with measuring.peak_memory(device) as peak, tempfile.TemporaryDirectory() as folder:
        build()
        seconds = {"build": timed(build)[0]}
        users = everyone = recommender.graph.users
        if sample < len(users):
            users = users[np.sort(np.random.default_rng(seed).choice(len(users), sample, False))]
        listing = recommender.recommendations(users, k)
        list(listing.tables())
        both, tables = timed(lambda: list(listing.tables()))
        # The tuned paths rank as they go, so ranking is what remains after a run without it.
        walking, _ = timed(lambda: listing.engine.propagate(listing.profiles))
        seconds |= {"propagate": min(walking, both), "rank": max(both - walking, 0)}
        path = Path(folder) / "lists.parquet"
        write_table(path, tables)
        seconds["write"], _ = timed(lambda: write_table(path, tables))
        row = Row(
            str(recommender.algorithm),
            f"{device}: {measuring.device_name(device)}",
            recommender.settings.backend,
            str(listing.plan()),
            len(users),
            len(everyone),
            seconds,
            len(users) / both,
            peak(),
        )
    items = recommender.graph.items
    lists = longer = TopK.from_table(pa.concat_tables(tables).to_pandas(), users, items, k)
    if is_reference:
        longer = TopK.from_table(recommender.recommend(users, k + 1), users, items, k + 1)
    return row, lists, longer
