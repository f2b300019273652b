"""What the engine is asked for, and the lists that it gives back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

from torch import Tensor

from graphrec_torch.kernels.csr import Csr


class Lists(NamedTuple):
    """The lists of the users from `first` on, `[user, rank]`. Unused entries hold item -1."""

    first: int
    items: Tensor
    scores: Tensor


@dataclass(frozen=True)
class Job:
    """What to work out for some users: lists of k, the ranks of targets, or else all scores."""

    profiles: Csr
    excluded: Csr
    k: int | None = None
    allowed: Tensor | None = None
    targets: Csr | None = None

    def __len__(self) -> int:
        return len(self.profiles)

    def spans(self, bounds: Sequence[tuple[int, int]]) -> Iterator["Job"]:
        """The jobs of the users from each first to each stop, as views."""
        profiles, excluded = self.profiles.spans(bounds), self.excluded.spans(bounds)
        targets = repeat(None) if self.targets is None else self.targets.spans(bounds)
        for rows, barred, wanted in zip(profiles, excluded, targets, strict=False):
            yield Job(rows, barred, self.k, self.allowed, wanted)

    def copy(self) -> "Job":
        """The job in its own memory. Serialising a span would send all that it is a view of."""
        targets = None if self.targets is None else _copied(self.targets)
        profiles, excluded = _copied(self.profiles), _copied(self.excluded)
        return Job(profiles, excluded, self.k, self.allowed, targets)


def _copied(rows: Csr) -> Csr:
    values = None if rows.values is None else rows.values.clone()
    return Csr(rows.indptr.clone(), rows.indices.clone(), values, rows.width)
