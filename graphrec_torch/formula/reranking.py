"""What a method may offer to make a search for its parameters quicker. None has to."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

from torch import Tensor

from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.ranges import OneOf, Range

Scorer = Callable[[Any], Tensor]
"""From a variant of the method to its `[user, candidate]` scores, up to a factor for each user."""


class Reranking(NamedTuple):
    """A way to score a few candidate items for each user, under any variant of a method.

    `prepare(hops, users, candidates)` does the work that all variants share, which costs as much
    as scoring each user `passes` times. The candidates come from the lists of a middling variant
    and of `generators`, which should be quick and unlike each other.
    """

    prepare: Callable[[Hops, Tensor, Tensor], Scorer]
    passes: float
    generators: Sequence[Algorithm]


@runtime_checkable
class Reranks(Protocol):
    def reranking(self, ranges: Mapping[str, Range | OneOf]) -> Reranking | None:
        """The way to score the variants within these ranges, or None if it cannot score all."""
