"""How many threads the package may use, and the one way that it starts them."""

import ctypes
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

import joblib
import pyarrow as pa
import torch
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")
_LIMIT: ContextVar[int | None] = ContextVar("threads", default=None)
# What the innermost `thread_limit` was given, and the count that followed.
_ASKED: ContextVar[tuple[int | None, int] | None] = ContextVar("asked", default=None)


def thread_count() -> int:
    """The threads that the calling code may keep busy."""
    return _LIMIT.get() or min(torch.get_num_threads(), _usable_cores())


def thread_limit(threads: int | None) -> AbstractContextManager[None]:
    """Keep the work inside to so many threads, or with None to `thread_count()`.

    A generator must not yield inside it, which would limit its caller too: use `limited`.
    """
    is_in_force = _LIMIT.get() is not None and _ASKED.get() == (threads, _LIMIT.get())
    return nullcontext() if is_in_force else _limit(threads)


@contextmanager
def _limit(threads: int | None) -> Iterator[None]:
    with (
        _in_this_thread(count := threads or thread_count()),
        _ARROW.limit(threads or _usable_cores()),
    ):
        token = _ASKED.set((threads, count))
        try:
            yield
        finally:
            _ASKED.reset(token)


def limited(results: Iterator[Result], threads: int | None) -> Iterator[Result]:
    """The same results, each made within the limit. What the caller does between them is not."""
    while True:
        with thread_limit(threads):
            try:
                result = next(results)
            except StopIteration:
                return
        yield result


def in_threads(
    run: Callable[[Task], Result], tasks: Sequence[Task], threads: int | None = None
) -> list[Result]:
    """Run the tasks on a pool that ends with them, which leaves the process safe to fork."""
    threads = threads or thread_count()
    if (workers := min(threads, len(tasks))) <= 1:
        return [run(task) for task in tasks]

    def within_share(task: Task) -> Result:
        with _in_this_thread(threads // workers):
            return run(task)

    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(within_share, tasks))


@functools.cache
def _usable_cores() -> int:
    """The cores that a container's quota and the affinity mask allow."""
    return joblib.cpu_count()


@contextmanager
def _in_this_thread(threads: int) -> Iterator[None]:
    """Set our count and torch's for the calling thread alone.

    `torch.set_num_threads` would also fix the count of every thread that first uses torch
    meanwhile. OpenMP and MKL, which do torch's work, keep a count for each thread.
    """
    with ExitStack() as undo:
        undo.callback(_LIMIT.reset, _LIMIT.set(threads))
        if torch.get_num_threads() != threads:
            undo.enter_context(_openmp().limit(limits=threads))
            if set_mkl_threads := _mkl_setter():
                undo.callback(set_mkl_threads, set_mkl_threads(threads))
        yield


@functools.cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@functools.cache
def _mkl_setter() -> Callable[[int], int] | None:
    """MKL is linked into torch, out of threadpoolctl's sight. The call returns the former count."""
    return getattr(ctypes.CDLL(torch._C.__file__), "MKL_Set_Num_Threads_Local", None)


class _ArrowPool:
    """Arrow has one pool for the whole process, so the least of the limits in force holds."""

    def __init__(self) -> None:
        self._lock, self._original = threading.Lock(), 0
        self._limits: list[int] = []

    @contextmanager
    def limit(self, threads: int) -> Iterator[None]:
        with self._lock:
            if not self._limits:
                self._original = pa.cpu_count()
            if binding := threads < self._original:
                self._limits.append(threads)
                pa.set_cpu_count(min(self._limits))
        try:
            yield
        finally:
            if binding:
                with self._lock:
                    self._limits.remove(threads)
                    pa.set_cpu_count(min(self._limits, default=self._original))


_ARROW = _ArrowPool()
