import importlib
import sys
from pathlib import Path

import pytest


@pytest.fixture
def script(monkeypatch):
    """Import a module of benchmarks/."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module


@pytest.fixture(autouse=True)
def _emulated_gpu_reaches_children(monkeypatch):
    """A spawned process imports its parent's main module, but none of pytest's plugins."""
    if emulator := sys.modules.get("pretend_cuda"):
        monkeypatch.setitem(sys.modules, "__main__", emulator)
