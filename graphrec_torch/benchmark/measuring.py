"""Clocks and memory gauges."""

import os
import platform
import re
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import psutil
import torch

from graphrec_torch.evaluation.record import versions

Result = TypeVar("Result")


def timed(
    run: Callable[[], Result], repeats: int, device: torch.device | None = None
) -> tuple[float, Result]:
    """The median seconds of `run`, waiting for `device` each time, and its last result."""
    seconds = []
    for _ in range(repeats):
        result = None  # frees the last one first
        _wait(device)
        start = time.perf_counter()
        result = run()
        _wait(device)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result  # type: ignore[return-value]


def _wait(device: torch.device | None) -> None:
    if device is not None and device.type == "cuda":
        torch.cuda.synchronize(device)


@contextmanager
def peak_memory(device: torch.device) -> Iterator[Callable[[], int]]:
    """Yield a gauge of the most bytes so far: tensors on a GPU, or else this whole process."""
    if device.type == "cuda":
        torch.cuda.init()  # until then the allocator knows of no device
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


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    with suppress(OSError, IndexError):
        return re.findall(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())[0]
    return platform.processor() or platform.machine()


def machine(device: torch.device | None = None) -> dict[str, object]:
    """What a reader needs to know to compare figures. The GPU is `device`, if that is one."""
    card = device if device is not None and device.type == "cuda" else torch.device("cuda")
    gpu = device_name(card) if torch.cuda.is_available() else None
    hardware: dict[str, object] = {
        "cpu": device_name(torch.device("cpu")),
        "cores": os.cpu_count(),
        "gpu": gpu,
    }
    return hardware | versions()
