"""What runs on Dask's workers and its scheduler. Importing this module imports Dask."""

import io
import threading
from dataclasses import replace
from typing import Any

import numpy as np
import psutil
import torch
from distributed import Scheduler, SchedulerPlugin, Worker, WorkerPlugin, get_worker
from torch import Tensor

from graphrec_torch.engine.engine import Engine
from graphrec_torch.engine.memory import budget_within, free_memory
from graphrec_torch.engine.settings import Settings
from graphrec_torch.operators import Operator
from graphrec_torch.threads import thread_limit


def packed(value: Any) -> bytes:
    """Bytes that open on any device."""
    buffer = io.BytesIO()
    torch.save(value, buffer)
    return buffer.getvalue()


class Resident(WorkerPlugin):
    """Gives the operator to each worker once, including one that starts later or starts again."""

    def __init__(self, operator: Operator, popularity: Tensor, settings: Settings, on_gpus: bool):
        self.payload = packed((operator, popularity))
        self.settings, self.on_gpus = settings, on_gpus

    def setup(self, worker: Worker) -> None:
        self.lock, self.engine = threading.Lock(), None
        self.device = _device(worker, self.on_gpus)
        # Dask starts workers with one OpenMP thread, whatever cores it gave them.
        self.settings = replace(
            self.settings, threads=self.settings.threads or worker.state.nthreads
        )

    def opened(self, payload: bytes) -> Any:
        # Dask runs whatever its clients send, so this trusts nobody new.
        return torch.load(io.BytesIO(payload), map_location=self.device, weights_only=False)


class Cleanup(SchedulerPlugin):
    """Takes a job's `Resident` off the workers if its client goes away before the job ends."""

    def __init__(self, name: str, client: str):
        self.name, self.client = name, client

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self.client:
            scheduler.remove_plugin(self.name)
            if self.name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.name)


def worker_budget(on_gpus: bool, dask_worker: Worker) -> int:
    """The working memory that the worker's machine, and its own limit, leave it."""
    device, manager = _device(dask_worker, on_gpus), dask_worker.memory_manager
    free = free_memory(device)
    if manager.memory_limit and device.type == "cpu":
        pauses_at = int(manager.memory_limit * (manager.memory_pause_fraction or 1))
        free = min(free, pauses_at - psutil.Process().memory_info().rss)
    return budget_within(free)


def run_block(name: str, side: str, bound: float | None, payload: bytes) -> list[np.ndarray]:
    """Run a block in pieces that fit this worker. The side and the bound suit the whole job."""
    worker = get_worker()
    resident: Any = worker.plugins[name]
    with resident.lock, thread_limit(resident.settings.threads):  # a block takes all the threads
        if resident.engine is None:
            operator, popularity = resident.opened(resident.payload)
            asked = resident.settings.budget(resident.device)
            memory = min(asked, worker_budget(resident.on_gpus, worker))
            settings = replace(resident.settings, side=side, memory=memory)
            resident.engine = Engine(operator, popularity, settings)
        block = resident.opened(payload)
        plan = resident.engine.plan(block.profiles, block.k, False, block.excluded)
        plan = replace(plan, bound=bound or plan.bound)
        return [part.cpu().numpy() for part in resident.engine.run_block(plan, block)]


def _device(worker: Worker, on_gpus: bool) -> torch.device:
    gpus = torch.cuda.device_count() if on_gpus else 0
    number = worker.name if isinstance(worker.name, int) else 0
    return torch.device(f"cuda:{number % gpus}" if gpus else "cpu")
