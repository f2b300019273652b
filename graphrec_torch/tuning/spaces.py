"""Where each method's parameters are looked for. A search sees only the unit cube."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.errors import InputError

RANKS = (8, 16, 32, 64, 128, 192, 256, 384, 512)


class Between(NamedTuple):
    low: float
    high: float
    log: bool = False

    def at(self, place: float) -> float:
        if self.log:
            return rounded(self.low * (self.high / self.low) ** place)
        return round(self.low + (self.high - self.low) * place, 3)


class Among(NamedTuple):
    """Options in an order where neighbours behave alike."""

    options: Sequence[Any]

    def at(self, place: float) -> Any:
        return self.options[min(int(place * len(self.options)), len(self.options) - 1)]


# ChebyCF's beta: from a history item's weight growing with its degree, to falling faster than it.
SOURCE = Between(-0.3, 0.9)
RANGES: dict[str, dict[str, Between | Among]] = {
    "diffusion": {"beta": Between(-1, 1), "a": Between(-1, 0.5)},
    "tripartite": {"iterations": Among((1, 2, 3)), "alpha": Between(0, 1)},
    "hybrid": {"lam": Between(0, 1)},
    "rp3beta": {"alpha": Between(0, 1.5), "beta": Between(-0.2, 1)},
    "adsorption": {"inject": Between(0.05, 0.95), "rounds": Among((1, 2, 3, 4))},
    "coview": {
        "relatedness": Among(("count", "cosine")),
        "top_n": Among((10, 20, 50, 100, 200, 500)),
    },
    "gfcf": {"rank": Among(RANKS), "alpha": Between(0.02, 3, log=True)},
    "chebycf": {
        "phi": Between(0.5, 20, log=True),
        "rank": Among(RANKS),
        "alpha": Between(0.02, 3, log=True),
        "beta": SOURCE,
        "gamma": Between(-0.3, 0.7),
    },
}


@dataclass(frozen=True)
class Space:
    """Variants of `start`. Its parameters that have no range stay as they are."""

    start: Algorithm
    ranges: Mapping[str, Between | Among]

    @classmethod
    def of(cls, start: Algorithm, ranks: Sequence[int] = RANKS) -> "Space":
        if start.name not in RANGES:
            raise InputError(
                f"{start.name} has no parameters to tune. Choose among {', '.join(RANGES)}, blend."
            )
        ranges = RANGES[start.name]
        return cls(start, ranges | {"rank": Among(ranks)} if "rank" in ranges else ranges)

    def at(self, point: Sequence[float]) -> Algorithm:
        pairs = zip(self.ranges.items(), point, strict=True)
        return replace(self.start, **{name: span.at(place) for (name, span), place in pairs})

    def corner(self, place: float) -> Algorithm:
        """The variant with every parameter at the same place. At 1 it is the costliest."""
        return self.at([place] * len(self.ranges))


def rounded(number: float) -> float:
    """Three significant digits, so that a choice is easy to read and to type."""
    return float(f"{number:.3g}")
