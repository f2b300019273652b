import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # read when the kernels are first imported

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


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
