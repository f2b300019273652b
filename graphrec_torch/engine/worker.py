"""What runs on a Dask worker. Importing this module imports Dask."""

import io
import threading
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from distributed import WorkerPlugin, get_worker

from graphrec_torch.engine.blocks import Engine
from graphrec_torch.engine.settings import Settings


def packed(value: Any) -> bytes:
    """Bytes that open on any device."""
    buffer = io.BytesIO()
    torch.save(value, buffer)
    return buffer.getvalue()


class Resident(WorkerPlugin):
    """Gives the operator to each worker once, including one that starts later or starts again."""

    def __init__(self, engine: Engine, settings: Settings, on_gpus: bool):
        self.payload = packed((engine.operator, engine.popularity))
        self.settings, self.on_gpus = settings, on_gpus

    def setup(self, worker: Any) -> None:
        self.lock, self.engine = threading.Lock(), None
        gpus = torch.cuda.device_count() if self.on_gpus else 0
        number = worker.name if isinstance(worker.name, int) else 0
        self.device = torch.device(f"cuda:{number % gpus}" if gpus else "cpu")
        # Dask starts workers with one OpenMP thread, whatever cores it gave them.
        self.settings = replace(
            self.settings, threads=self.settings.threads or worker.state.nthreads
        )

    def opened(self, payload: bytes) -> Any:
        # Dask runs whatever its clients send, so this trusts nobody new.
        return torch.load(io.BytesIO(payload), map_location=self.device, weights_only=False)


def run_block(name: str, side: str, payload: bytes) -> list[np.ndarray]:
    """Run a block from the client's side of the graph, in pieces that fit this worker."""
    resident: Any = get_worker().plugins[name]
    with resident.lock:  # the engine uses all of the worker's threads
        if resident.engine is None:
            settings = replace(resident.settings, side=side)
            operator, popularity = resident.opened(resident.payload)
            resident.engine = Engine(operator, popularity, settings)
        block = resident.opened(payload)
        plan = resident.engine.plan(block.profiles, block.k, explain=False)
        return [part.cpu().numpy() for part in resident.engine.run_block(plan, block)]
