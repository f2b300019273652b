"""What the methods that let edges fade with age have in common."""

from datetime import timedelta
from typing import Protocol

from torch import Tensor

from graphrec_torch.data.durations import parse_duration
from graphrec_torch.errors import check_number
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.ranges import Range

SHARE = 0.02  # of the edges, that are younger than the default half-life
SHARES = Range(0.002, 0.5, log=True)  # unlike a length of time, a share suits any log


class Decaying(Protocol):
    @property
    def half_life(self) -> str | None: ...
    @property
    def share(self) -> float: ...


def check_decay(algorithm: Decaying) -> None:
    """Check the two parameters, and turn a timedelta into text, which can be saved."""
    check_number("share", algorithm.share, 0, 1)
    if (given := algorithm.half_life) is not None:
        seconds = parse_duration("half_life", given)
        if isinstance(given, timedelta):
            object.__setattr__(algorithm, "half_life", f"{seconds:.15g}s")


def half_life_seconds(hops: Hops, half_life: str | None, share: float) -> float:
    if half_life is None:
        return hops.timeline.half_life(share)
    return parse_duration("half_life", half_life)


def log_recent_degrees(hops: Hops, half_life: str | None, share: float) -> Tensor:
    return hops.timeline.log_recent_degrees(half_life_seconds(hops, half_life, share))
