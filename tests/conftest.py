import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers fill the cores already
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when the kernels are first imported

if os.environ.get("TRITON_INTERPRET") == "1" and find_spec("triton"):
    from triton.runtime.interpreter import interpreter_builder as builder

    # The interpreter works out an overflow check for every integer operation, and then drops it.
    builder.options = replace(builder.options, sanitize_overflow=builder.options.debug)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A borrowed GPU machine may lack these. `pytest -m cuda` then skips the files that import them.
DISPENSABLE = {"hydra", "omegaconf", "yaml", "rich", "matplotlib", "nbclient", "nbformat"}


class DispensableModule(pytest.Module):
    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            cause = error.__cause__
            if isinstance(cause, ModuleNotFoundError) and cause.name in DISPENSABLE:
                pytest.skip(f"{self.nodeid} needs {cause.name}")
            raise


def pytest_pycollect_makemodule(module_path, parent):
    if parent.config.getoption("markexpr") == "cuda":
        return DispensableModule.from_parent(parent, path=module_path)
    return None


def pytest_collection_modifyitems(items):
    if not torch.cuda.is_available():
        for item in items:
            if item.get_closest_marker("cuda"):
                item.add_marker(pytest.mark.skip(reason="needs a CUDA GPU"))


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    """A test that takes this runs on the CPU, and again among the CUDA tests."""
    return request.param


@pytest.fixture
def launches(monkeypatch):
    """The Triton kernels that are launched during the test, compiled or interpreted."""
    from triton.runtime.interpreter import InterpretedFunction
    from triton.runtime.jit import JITFunction

    launched = []
    for kind in (JITFunction, InterpretedFunction):

        def with_grid(kernel, grid, original=kind.__getitem__):
            launched.append(kernel.fn.__name__)
            return original(kernel, grid)

        monkeypatch.setattr(kind, "__getitem__", with_grid)
    return launched


@pytest.fixture(scope="session")
def data_folder():
    """The folder of public data sets. Tests that need it skip where it is absent."""
    folder = os.environ.get("GRAPHREC_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("GRAPHREC_DATA does not name a folder of public data sets")
    return Path(folder)


@pytest.fixture
def python():
    """Start a script in a process of its own, which ends with the test at the latest."""
    started = []

    def start(script, *arguments, env=(), **options):
        command = [sys.executable, "-c", script, *map(str, arguments)]
        root = Path(__file__).parent.parent
        started.append(subprocess.Popen(command, cwd=root, env=os.environ | dict(env), **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()
