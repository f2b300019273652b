"""Running the command line as a user would, with a clock and a memory gauge on it."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil


def run_python(*arguments: object, env: dict[str, str] | None = None) -> tuple[float, int]:
    """Wall seconds, and the peak resident bytes of the process and its children."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, *map(str, arguments)]
    process = psutil.Popen(command, env=env, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *(process.children(True) if "cluster=local" in command else ())]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed.")
    return time.perf_counter() - start, peak


def run_command(*settings: object, env: dict[str, str] | None = None) -> tuple[float, int]:
    return run_python("-m", "graphrec_torch", *settings, env=env)
