"""How the CPU kernels are compiled and cached."""

import functools
import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, FunctionCache

# Kernels allocate nothing, so they go without reference counts, which threads would contend for.
_OPTIONS: dict[str, Any] = {"nogil": True, "_nrt": False, "error_model": "numpy"}
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
).hexdigest()[:16]


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a serial function that Python calls, releasing the GIL and caching the code."""
    compiled: Any = numba.njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # a read-only install without a home folder has nowhere to cache
        compiled._cache = _Cache(function)
    return compiled


def subkernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call. Leaving out its wrappers saves compile time."""
    bare: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, **_OPTIONS, **bare)


class _NamedBySources(CompileResultCacheImpl):
    """A kernel holds code and constants from other files, whose edits Numba does not notice."""

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return super().get_filename_base(f"{fullname}-{_SOURCES}", abiflags)


class _Cache(FunctionCache):
    """A full disk, or another user's files, cost a compilation and no more."""

    _impl_class: Any = _NamedBySources

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            if found := super().load_overload(sig, target_context):
                return found
        _announce()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


@functools.cache
def _announce() -> None:
    logging.getLogger(__name__).warning("Compiling the CPU kernels; later runs will reuse them.")
