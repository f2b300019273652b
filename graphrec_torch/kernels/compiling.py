"""How the CPU kernels are compiled and run."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import numba
from numba.core import event

# Kernels allocate nothing, so they go without reference counts, which threads would contend for.
_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial function that Python calls, releasing the GIL and caching the code."""
    try:
        return numba.njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # a read-only install without a home folder has nowhere to cache
        return numba.njit(function, **_OPTIONS)


def subkernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call. Leaving out its wrappers saves compile time."""
    bare: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, **_OPTIONS, **bare)


@functools.cache
def _announce() -> None:
    logging.getLogger(__name__).warning("Compiling the CPU kernels; later runs will reuse them.")


class _Announcer(event.Listener):
    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith(__package__):
            _announce()

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
