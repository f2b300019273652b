"""Clocks, memory gauges, and the check that two results agree."""

import os
import platform
import re
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import psutil
import torch

Result = TypeVar("Result")
# Each side may be 1e-5 from the truth, and a peer's plain float32 sums further still.
AGREEMENT = 1e-4


def timed(run: Callable[[], Result], repeats: int) -> tuple[float, Result]:
    """The median seconds of `run`, waiting for the GPU each time, and its last result."""
    seconds = []
    for _ in range(repeats):
        result = None  # frees the last one first
        _wait()
        start = time.perf_counter()
        result = run()
        _wait()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result  # type: ignore[return-value]


def _wait() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


@contextmanager
def peak_memory(device: torch.device) -> Iterator[Callable[[], int]]:
    """Yield a gauge of the most bytes so far: tensors on a GPU, or else this whole process."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        yield lambda: torch.cuda.max_memory_allocated(device)
        return
    process, done = psutil.Process(), threading.Event()
    peak = process.memory_info().rss

    def watch() -> None:
        nonlocal peak
        while not done.wait(0.02):
            peak = max(peak, process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield lambda: max(peak, process.memory_info().rss)
    finally:
        done.set()


def score_matrix(lists: pd.DataFrame, users: pd.Index, k: int) -> np.ndarray:
    """The scores of a table of lists as `[user, rank]`, with zeros where a list is short."""
    scores = np.zeros((len(users), k), np.float32)
    scores[users.get_indexer(lists["user_id"]), lists["rank"] - 1] = lists["score"]
    return scores


def disagreement(scores: np.ndarray, reference: np.ndarray) -> float:
    """The largest difference at any rank, relative to that user's highest score."""
    top = np.maximum(scores[:, :1], reference[:, :1])
    # A user whose scores all cancel has only rounding noise to compare.
    floor = 1e-3 * float(np.median(top)) + np.finfo(np.float32).tiny
    return float((np.abs(scores - reference) / np.maximum(top, floor)).max(initial=0))


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    with suppress(OSError, IndexError):
        return re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())[0]
    return platform.processor() or platform.machine()


def machine() -> dict[str, object]:
    """What a reader needs to know to compare figures."""
    gpu = device_name(torch.device("cuda")) if torch.cuda.is_available() else None
    hardware: dict[str, object] = {
        "cpu": device_name(torch.device("cpu")),
        "cores": os.cpu_count(),
        "gpu": gpu,
    }
    versions = {name: version(name) for name in ("torch", "numba", "numpy", "pandas", "pyarrow")}
    return hardware | {"python": platform.python_version()} | versions
