"""How many threads the package may use, and the one way that it starts them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import torch

Task = TypeVar("Task")
Result = TypeVar("Result")
_LIMIT: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """The threads that the calling code may keep busy."""
    return _LIMIT.get() or torch.get_num_threads()


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Keep the work inside to so many threads. None leaves the limit as it is."""
    token = _LIMIT.set(threads or _LIMIT.get())
    try:
        yield
    finally:
        _LIMIT.reset(token)


def in_threads(
    run: Callable[[Task], Result], tasks: Sequence[Task], threads: int | None = None
) -> list[Result]:
    """Run the tasks on a pool that ends with them, which leaves the process safe to fork."""
    threads = threads or thread_count()
    if min(threads, len(tasks)) <= 1:
        return [run(task) for task in tasks]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(run, tasks))
