"""Calls in a process that can be replaced, because a CUDA error or a hang ruins its process."""

import importlib
import multiprocessing
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import psutil


class Worker:
    """One process serves call after call, and so keeps its data, for as long as it is sound."""

    def __init__(self) -> None:
        self._process: BaseProcess | None = None

    def call(self, seconds: float, function: str, *arguments: object) -> dict[str, Any]:
        """The dict that "module.function" returns, or else one with an "error"."""
        if self._process is None:
            spawn = multiprocessing.get_context("spawn")
            self._pipe, theirs = spawn.Pipe()
            self._process = spawn.Process(target=_serve, args=(theirs,))
            self._process.start()
            theirs.close()  # so that the pipe ends when the process does
        try:
            self._pipe.send((function, arguments))
            if self._pipe.poll(seconds):
                result, sound = self._pipe.recv()
            else:
                result, sound = {"error": f"stopped after {seconds:.0f} s", "hung": True}, False
        except (EOFError, OSError):
            self._process.join(1)
            result, sound = {"error": f"its process died, code {self._process.exitcode}"}, False
        if not sound:
            self.close()
        return result

    def close(self) -> None:
        if self._process is None:
            return
        family = []
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(self._process.pid).children(recursive=True)
        for member in [self._process, *family]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self._process.join(5)
        self._pipe.close()
        self._process = None


def _serve(pipe: Connection) -> None:
    with suppress(EOFError):
        while True:
            function, arguments = pipe.recv()
            module, name = function.split(".")
            try:
                result = getattr(importlib.import_module(module), name)(*arguments)
            except Exception as error:
                summary = f"{type(error).__name__}: {error}".splitlines()[0]
                result = {"error": summary, "traceback": traceback.format_exc()}
            pipe.send((result, _gpu_answers()))


def _gpu_answers() -> bool:
    """After an error such as an illegal address, every later CUDA call fails too."""
    import torch

    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return False
    return True
