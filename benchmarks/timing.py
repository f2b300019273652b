"""How a program is timed: its settings are tried on samples, and a long run is scaled from one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from graphrec_torch.benchmark.measuring import timed

# Setting up returns a stage; staging some users returns the run that ranks them.
Stage = Callable[[np.ndarray], Callable[[], Any]]
Contender = Callable[[], Stage]
FEWEST_USERS = 256  # that a time is scaled from
LONG_ENOUGH = 0.3  # seconds of a sample that is worth scaling


@dataclass(frozen=True)
class Estimate:
    """Seconds to set up, to start a run, and for each user."""

    setup: float
    start: float
    each: float

    def running(self, users: int) -> float:
        return self.start + self.each * users


@dataclass(frozen=True)
class Stopwatch:
    """Times programs on `everyone`, of whom `users` are some or all, in random order."""

    users: np.ndarray
    everyone: int
    device: torch.device
    repeats: int
    limit: float

    def estimate(self, contender: Contender) -> Estimate:
        """From samples that grow until they take a while."""
        setup, stage = timed(contender, 1, self.device)
        on_gpu = self.device.type == "cuda"

        def seconds(size: int, warm_up: bool) -> float:
            run = stage(np.sort(self.users[:size]))
            if warm_up:
                run()
            return timed(run, 1, self.device)[0]

        # On a GPU, the first run of each size also pays for its memory.
        start, size = seconds(2, warm_up=True), 4096 if on_gpu else FEWEST_USERS
        while (spent := seconds(size, on_gpu) - start) < LONG_ENOUGH and size < len(self.users):
            size *= 4
        return Estimate(setup, start, max(spent, 1e-9) / min(size, len(self.users)))

    def sample(self, estimate: Estimate) -> np.ndarray:
        """The users to time: all, unless that would pass the limit."""
        count = len(self.users)
        if estimate.each * count > self.limit:
            count = max(int(self.limit / estimate.each / self.repeats), FEWEST_USERS)
        return np.sort(self.users[:count])

    def running(self, contender: Contender, asked: np.ndarray) -> tuple[float, Any]:
        """The seconds for everyone once all is set up, and the lists of `asked`."""
        stage = contender()
        run = stage(asked)
        run()
        seconds, lists = timed(run, self.repeats, self.device)
        return seconds + self._rest(stage, asked, seconds), lists

    def whole(self, contender: Contender, asked: np.ndarray, slow: bool) -> tuple[float, Any]:
        """The same with the setting up, which is done just once if it is `slow`."""

        def run() -> tuple[Stage, Any]:
            stage = contender()
            return stage, stage(asked)()

        seconds, (stage, lists) = timed(run, 1 if slow else self.repeats, self.device)
        if len(asked) < self.everyone:
            seconds += self._rest(stage, asked, timed(stage(asked), self.repeats, self.device)[0])
        return seconds, lists

    def _rest(self, stage: Stage, asked: np.ndarray, seconds: float) -> float:
        """What the other users would add to a run that took `seconds`."""
        if len(asked) == self.everyone:
            return 0
        start, _ = timed(stage(asked[:2]), self.repeats, self.device)
        return max(seconds - start, 0) * (self.everyone / len(asked) - 1)
