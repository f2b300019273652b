"""How the engine may run. No setting changes a score by more than rounding."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from graphrec_torch.engine.jobs import Job
from graphrec_torch.engine.memory import default_budget, parse_size
from graphrec_torch.engine.plan import Plan
from graphrec_torch.errors import InputError, check_choice, check_whole
from graphrec_torch.operators import Operator
from graphrec_torch.operators.arithmetic import BACKENDS
from graphrec_torch.threads import thread_count


class Workers(Protocol):
    """Runs blocks somewhere else, as `dask.cluster.Cluster` does."""

    def budget(self, device: torch.device, settings: "Settings") -> int:
        """The working memory of the worker that has least. Each block must fit any of them."""

    def block_size(self, plan: Plan) -> int: ...

    def map(
        self,
        operator: Operator,
        popularity: Tensor,
        settings: "Settings",
        plan: Plan,
        blocks: Iterator[Job],
    ) -> Iterator[tuple[Tensor, ...]]:
        """The blocks' results, in order, from an engine with these first three arguments."""


@dataclass(frozen=True)
class Settings:
    """Each setting that is None or "auto" is left to the planner.

    `memory` bounds the engine's working memory, beyond the graph and the results that are kept.
    """

    backend: str = "auto"
    memory: int | str | None = None
    block_size: int | None = None
    threads: int | None = None
    side: str = "auto"
    cluster: Workers | None = None

    def __post_init__(self) -> None:
        check_choice("backend", self.backend, BACKENDS)
        check_choice("side", self.side, ("auto", "user", "item"))
        if self.memory is not None:
            parse_size(self.memory)
        if self.block_size is not None:
            check_whole("block_size", self.block_size, 1)
        if self.threads is not None:
            check_whole("threads", self.threads, 1, 1024)

    def budget(self, device: torch.device) -> int:
        return default_budget(device) if self.memory is None else parse_size(self.memory)

    def thread_count(self) -> int:
        return self.threads or thread_count()


def choose_device(device: str | torch.device) -> torch.device:
    """The device asked for, or the CPU, with a notice, where CUDA is asked for and absent."""
    name = str(device)
    kind, _, number = name.partition(":")
    if name not in ("auto", "cpu", "cuda") and not (kind == "cuda" and number.isdecimal()):
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {device!r}.")
    if name == "cpu" or not torch.cuda.is_available():
        if kind == "cuda":
            logging.getLogger(__name__).warning("No usable CUDA GPU was found; running on the CPU.")
        return torch.device("cpu")
    if number and int(number) >= (count := torch.cuda.device_count()):
        raise InputError(f"device must be from cuda:0 to cuda:{count - 1} here, not {name}.")
    return torch.device("cuda", int(number) if number else torch.cuda.current_device())
