from dataclasses import dataclass, replace
from typing import ClassVar

from graphrec_torch.algorithms.diffusion import Diffusion
from graphrec_torch.errors import check_number
from graphrec_torch.formula.algorithm import Algorithm, as_algorithm
from graphrec_torch.formula.decay import SHARE, SHARES, check_decay, log_recent_degrees
from graphrec_torch.formula.histories import TIMED
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import ProfilePart
from graphrec_torch.formula.ranges import Range, Space
from graphrec_torch.formula.timeline import from_logarithms
from graphrec_torch.operators import Diagonal, Operator


@dataclass(frozen=True)
class Recent(Algorithm):
    """Any method, leaning towards what the user did last and what is rising now.

    Each entry of `base`'s profile is weighed by (1 + n)^-recency, where n counts the user's later
    edges. Each item's score is multiplied by (recent degree / degree)^trend. `half_life` and
    `share` give the recent degree, as in `Trending`.
    """

    name = "recent"
    uses_times = True
    space: ClassVar[Space] = {"share": SHARES, "trend": Range(0, 1.5), "recency": Range(0, 1.5)}

    base: Algorithm = Diffusion()  # noqa: RUF009  (it is frozen)
    half_life: str | None = None
    trend: float = 1.0
    recency: float = 0.5
    share: float = SHARE

    def __post_init__(self) -> None:
        object.__setattr__(self, "base", as_algorithm(self.base))
        check_decay(self)
        check_number("trend", self.trend, 0, 4)
        check_number("recency", self.recency, 0, 4)

    def formula(self, hops: Hops) -> Operator:
        return self.base.formula(hops) @ self._rising(hops)

    def profile(self, hops: Hops) -> list[ProfilePart]:
        return [
            replace(part, recency=part.recency + self.recency) if part.layer in TIMED else part
            for part in self.base.profile(hops)
        ]

    def similarity(self, hops: Hops) -> Operator:
        return self.base.similarity(hops) @ self._rising(hops)

    def _rising(self, hops: Hops) -> Diagonal:
        """An item that has no edge has no trend either, and keeps its score."""
        recent = log_recent_degrees(hops, self.half_life, self.share)
        ratios = (recent - hops.timeline.log_degrees).nan_to_num(0)
        return Diagonal(from_logarithms(self.trend * ratios).to(hops.like))
