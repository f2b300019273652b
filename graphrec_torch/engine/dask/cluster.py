"""The engine's blocks on Dask distributed."""

import os
import re
import uuid
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from graphrec_torch.engine.jobs import Job
from graphrec_torch.engine.plan import Plan
from graphrec_torch.engine.settings import Settings
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.operators import Operator
from graphrec_torch.threads import thread_count


class Cluster:
    """Dask workers that run blocks of users. Close it, or use it in a `with` block.

    Without an `address`, it starts `workers` processes on the loopback address: by default one for
    each GPU, or else one for each thread. Workers use a GPU if they have one, unless `device` is
    "cpu". Nothing starts until the first job.
    """

    def __init__(
        self, address: str | None = None, workers: int | None = None, device: str = "auto"
    ):
        if workers is not None:
            check_whole("cluster.workers", workers, 1, 1024)
        self.address, self.workers, self.on_gpus = address, workers, str(device) != "cpu"
        self._resources = ExitStack()

    @cached_property
    def client(self) -> Any:
        try:
            from distributed import Client, LocalCluster
        except ImportError as error:
            raise InputError(
                'A cluster needs Dask: install the "distributed" extra of graphrec-torch.'
            ) from error
        where: Any = self.address
        if where is None:
            gpus = torch.cuda.device_count() if self.on_gpus else 0
            self.workers = self.workers or gpus or thread_count()
            self._resources.callback(restore_environment := _environment_restorer())
            local = LocalCluster(
                n_workers=self.workers, threads_per_worker=1, processes=True, memory_limit=0,
                host="127.0.0.1", protocol="tcp", dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0", scheduler_kwargs={"dashboard": False},
            )  # fmt: skip
            where = self._resources.enter_context(local)
            restore_environment()
        try:
            client = Client(where, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot join a cluster at {where}: {error}") from error
        self._resources.callback(client.close)
        return client

    def budget(self, device: torch.device, settings: Settings) -> int:
        from graphrec_torch.engine.dask.worker import worker_budget

        if self.address is None:  # these workers share this machine's memory, but not its GPUs
            if device.type == "cuda":
                return settings.budget(device)
            workers = self._size()  # starts them, so that what they take is no longer free
            return max(settings.budget(device) // workers, 1)
        answers = self.client.run(worker_budget, self.on_gpus, on_error="return").values()
        for answer in answers:
            if re.search("ModuleNotFoundError|ImportError", repr(answer)):  # Dask wraps them
                raise self._lacking("A worker", answer)
        return min([settings.budget(device), *(size for size in answers if isinstance(size, int))])

    def block_size(self, plan: Plan) -> int:
        """Several blocks for each worker, so that they finish together."""
        return min(plan.block_size, max(-(-plan.users // (8 * self._size())), 1))

    def map(
        self,
        operator: Operator,
        popularity: Tensor,
        settings: Settings,
        plan: Plan,
        blocks: Iterator[Job],
    ) -> Iterator[tuple[Tensor, ...]]:
        """The blocks' results, in order. A lost worker's blocks run again on another."""
        from distributed import KilledWorker

        from graphrec_torch.engine.dask.worker import Cleanup, Resident, packed, run_block

        client, name = self.client, f"graphrec-{uuid.uuid4().hex}"
        settings = replace(settings, cluster=None)
        if self.address is None:  # these workers share this machine's cores and memory
            threads = max(1, settings.thread_count() // self._size())
            settings = replace(settings, threads=threads, memory=plan.budget)
        try:
            client.register_plugin(Cleanup(name, client.id), name=name)
        except ImportError as error:
            raise self._lacking("The scheduler", error) from error
        waiting: deque[Any] = deque()

        def oldest() -> tuple[Tensor, ...]:
            arrays = waiting.popleft().result()
            return tuple(torch.tensor(array, device=operator.device) for array in arrays)

        try:
            client.register_plugin(
                Resident(operator, popularity, settings, self.on_gpus), name=name
            )
            for block in blocks:
                job = plan.side, plan.bound, packed(block.copy())
                waiting.append(client.submit(run_block, name, *job, pure=False))
                if len(waiting) > 2 * self._size():  # bounds the results that wait their turn
                    yield oldest()
            while waiting:
                yield oldest()
        except KilledWorker as error:
            raise InputError(
                "One block stopped several workers in turn, probably for lack of memory. "
                "Set a smaller memory=."
            ) from error
        finally:
            if client.status == "running":
                client.cancel(list(waiting))
                client.unregister_worker_plugin(name)
                client.unregister_scheduler_plugin(name)

    def close(self) -> None:
        self._resources.close()
        self.__dict__.pop("client", None)

    def __str__(self) -> str:
        count = len(self.client.nthreads())
        where = f"at {self.address}" if self.address else "here"
        return f"{count:,} Dask worker{'s' * (count != 1)} {where}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _lacking(self, who: str, error: Exception) -> InputError:
        return InputError(
            f"{who} at {self.address} cannot import this package ({error}). "
            "Install the same version of graphrec-torch on the scheduler and on every worker."
        )

    def _size(self) -> int:
        client = self.client
        return (self.workers or 1) if self.address is None else max(len(client.nthreads()), 1)


def _environment_restorer() -> Callable[[], None]:
    """Dask gives a worker `OMP_NUM_THREADS=1` and more by setting them in this process."""
    import dask

    names = [*dask.config.get("distributed.nanny.pre-spawn-environ"), "PYTHONHASHSEED"]
    before = {name: os.environ.get(name) for name in names}

    def restore() -> None:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    return restore
