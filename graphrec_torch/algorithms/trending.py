from dataclasses import dataclass
from typing import ClassVar

from graphrec_torch.algorithms.popular import Popular, same_for_all
from graphrec_torch.formula.decay import SHARE, SHARES, check_decay, log_recent_degrees
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.ranges import Space
from graphrec_torch.formula.timeline import from_logarithms
from graphrec_torch.operators import Diagonal, Operator


@dataclass(frozen=True)
class Trending(Popular):
    """Each item's recent degree, the same for everybody: Σ 0.5^(age / half_life) over its edges.

    An edge's age runs from its pair's last event to the log's, and a guest's click counts as an
    edge. Without a `half_life` such as "7d", it is the age below which a `share` of the edges lie.
    """

    name = "trending"
    uses_times = True
    space: ClassVar[Space] = {"share": SHARES}

    half_life: str | None = None
    share: float = SHARE

    def __post_init__(self) -> None:
        check_decay(self)

    def formula(self, hops: Hops) -> Operator:
        degrees = from_logarithms(log_recent_degrees(hops, self.half_life, self.share))
        return same_for_all(hops) @ Diagonal(degrees.to(hops.like))
