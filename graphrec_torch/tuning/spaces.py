"""The variants of one method, as the points of a unit cube with an axis for each parameter."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from graphrec_torch.errors import InputError
from graphrec_torch.formula.algorithm import Algorithm
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.ranges import OneOf, Range, Space, as_range


@dataclass(frozen=True)
class SearchSpace:
    """Variants of `start`. Its parameters that have no range stay as they are."""

    start: Algorithm
    ranges: Mapping[str, Range | OneOf]

    @classmethod
    def of(cls, start: Algorithm, space: Space | None = None) -> Self:
        """Without a `space`, that of the algorithm's class and of the algorithms that it wraps."""
        space = _declared_space(start) if space is None else space
        if not isinstance(space, Mapping):
            raise InputError(f"A space maps parameters to ranges or choices; not {space!r}.")
        ranges = {}
        for path, entry in space.items():
            try:
                ranges[path] = _checked_range(start, str(path), entry)
            except InputError as error:
                raise InputError(f"Cannot search {path} of {start.name}. {error}") from None
        return cls(start, ranges)

    def at(self, point: Sequence[float]) -> Algorithm:
        axes = zip(self.ranges.items(), point, strict=True)
        return self.start.with_parameters({path: span.at(x) for (path, span), x in axes})

    def centre(self) -> Algorithm:
        return self.at([0.5] * len(self.ranges))

    def costliest(self, hops: Hops) -> Algorithm:
        """The variant that takes most work, found by moving one parameter at a time."""
        found = self.at([1] * len(self.ranges))
        for path, span in self.ranges.items():
            others = [found.with_parameters({path: value}) for value in span.extremes()]
            found = max(found, *others, key=lambda one: (one.cost(hops), one.setup_cost(hops)))
        return found


def _declared_space(algorithm: Algorithm) -> Space:
    space = dict(algorithm.space)
    for name, value in algorithm.parameter_values().items():
        if isinstance(value, Algorithm):
            for path, entry in _declared_space(value).items():
                space.setdefault(f"{name}.{path}", entry)
    return space


def _checked_range(start: Algorithm, path: str, entry: object) -> Range | OneOf:
    owner, name = start.owner_of(path)
    span = as_range(entry)
    if isinstance(span, Range) and span.has_whole_bounds() and _is_whole(owner, name):
        span = replace(span, whole=True)
    for value in span.extremes():  # the method refuses a wrong value now, not in a late trial
        start.with_parameters({path: value})
    return span


def _is_whole(algorithm: Algorithm, name: str) -> bool:
    """Whether a parameter is annotated as an `int`, or has no annotation and is one."""
    annotation = inspect.signature(type(algorithm).__init__).parameters[name].annotation
    if annotation is inspect.Parameter.empty:
        return isinstance(getattr(algorithm, name, None), int)
    words = re.findall(r"\w+", str(annotation))  # it may be a type, a union or a string
    return "int" in words and "float" not in words
