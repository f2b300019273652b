from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from graphrec_torch.errors import InputError, check_number
from graphrec_torch.formula.algorithm import Algorithm, AlgorithmLike, as_algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import ProfilePart, column_slice
from graphrec_torch.operators import Operator, Sum


@dataclass(frozen=True)
class Blend(Algorithm):
    """A weighted sum of algorithms, each on its own profile scaled to sum to 1.

    The blend's profile is its members' side by side, so all are ranked in one pass. A member may
    be given by its class, name or configuration. Without `weights`, all weigh the same.
    """

    name = "blend"

    members: Sequence[AlgorithmLike] = ("diffusion", "tripartite")
    weights: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.members, str | Mapping) or not isinstance(self.members, Sequence):
            raise InputError(f"members must be a list of algorithms, not {self.members!r}.")
        members = tuple(map(as_algorithm, self.members))
        weights = [1 / len(members) for _ in members] if self.weights is None else self.weights
        weights = weights.tolist() if hasattr(weights, "tolist") else weights
        if not members or not isinstance(weights, Sequence) or len(weights) != len(members):
            raise InputError(
                f"A blend needs members, and a weight for each: {len(members)} members do not "
                f"match weights={weights}."
            )
        for weight in weights:
            check_number("Each of weights", weight, 0, 1e12)
        object.__setattr__(self, "members", members)
        object.__setattr__(self, "weights", tuple(map(float, weights)))

    @property
    def algorithms(self) -> list[Algorithm]:
        """The members, whatever form they were given in."""
        return list(map(as_algorithm, self.members))

    def terms(self) -> list[tuple[float, Algorithm]]:
        """Each member, after its weight."""
        return list(zip(self.weights or (), self.algorithms, strict=True))

    def formula(self, hops: Hops) -> Operator:
        operators = [member.formula(hops) for member in self.algorithms]
        *firsts, total = accumulate((operator.shape[0] for operator in operators), initial=0)
        return self._weighted(
            [
                column_slice(first, operator.shape[0], total, hops.like) @ operator
                for first, operator in zip(firsts, operators, strict=True)
            ]
        )

    def profile(self, hops: Hops) -> list[ProfilePart]:
        parts: list[ProfilePart] = []
        for member in self.algorithms:
            own = member.profile(hops)
            # A profile of several parts belongs to a blend, or to a mean that needs no scaling.
            parts += [replace(own[0], normalized=True)] if len(own) == 1 else own
        return parts

    def similarity(self, hops: Hops) -> Operator:
        return self._weighted([member.similarity(hops) for member in self.algorithms])

    def _weighted(self, operators: list[Operator]) -> Operator:
        return Sum(*(w * op for w, op in zip(self.weights or (), operators, strict=True)))
