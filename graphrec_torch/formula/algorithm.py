"""What every algorithm offers."""

import copy
import dataclasses
import inspect
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

from torch import nn

from graphrec_torch.errors import InputError, check_choice
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import ProfilePart
from graphrec_torch.formula.registry import CLASSES, register
from graphrec_torch.formula.spectrum import Spectrum
from graphrec_torch.graph.edges import checksum
from graphrec_torch.graph.graph import Graph
from graphrec_torch.operators import Learned, Operator, Scalar

_CATCH_ALL = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD
EXPONENT = -4, 4  # past these, a hub's degree to that power leaves float32's range
TRAINED = "trained"  # the name of the algorithm that wraps an operator


@dataclasses.dataclass(frozen=True)
class Algorithm:
    """Frozen parameters and a formula. It knows nothing of devices, blocks or ids.

    A subclass is a frozen dataclass, decorated or not. Defining it makes it known by its `name`,
    which by default is the class's own in snake case.
    """

    name: ClassVar[str]
    differentiable: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        register(cls)

    def __new__(cls, *arguments: Any, **parameters: Any) -> Self:
        _make_dataclass(cls)  # not sooner, since a decorator may be about to
        return super().__new__(cls)

    def formula(self, hops: Hops) -> Operator:
        """The map from profiles to item scores."""
        raise NotImplementedError

    def profile(self, hops: Hops) -> list[ProfilePart]:
        return [ProfilePart("items")]

    def similarity(self, hops: Hops) -> Operator:
        """The map from one item to the items like it."""
        return self.formula(hops)

    @property
    def needs_queries(self) -> bool:
        return False

    def operator(self, graph: Graph, learnable: Collection[str] | str = ()) -> Operator:
        """The formula as an `nn.Module`, which owns the parameters that `learnable` names.

        Those are any of `differentiable`, an edge set such as "user_item", or "weights" for every
        edge set that the formula walks.
        """
        names = [learnable] if isinstance(learnable, str) else list(learnable)
        walkable = [name for name in graph.parts.ends if name != "rejected"]
        for name in names:
            check_choice("learnable", name, (*self.differentiable, *walkable, "weights"))
        hops = Hops(graph, walkable if "weights" in names else names)
        symbolic, numbers = copy.copy(self), {}
        for name in (name for name in self.differentiable if name in names):
            numbers[name] = Scalar(nn.Parameter(hops.like.new_tensor(getattr(self, name))), name)
            object.__setattr__(symbolic, name, numbers[name])
        operator = symbolic.formula(hops)
        parts = set(operator.modules())
        walked = {name: hop.edges for name, hop in hops.made.items() if hop.edges in parts}
        edges = {name: walked[name] for name in walked if name in hops.learnable}
        for name in names:
            if not (name in edges or numbers.get(name) in parts or (name == "weights" and edges)):
                raise InputError(f"{self} does not depend on {name}, so it cannot be learned.")
        if Spectrum in hops.memo and hops.memo[Spectrum].vectors.shape[1]:
            weights = hops.user_item.weights
            if weights is not None and weights.requires_grad:
                raise InputError(
                    f"{self} computes its eigenvectors once, so they would not follow the weights "
                    "of user_item. Keep those weights fixed, or set rank=0."
                )
        layer = Learned(operator, numbers, edges) if numbers or edges else operator
        used = {"user_item", *hops.made}
        layer.built_from = BuiltFrom(
            self, {name: checksum(graph.edge_sets[name]) for name in sorted(used)}
        )
        return layer

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Each parameter's default, which is `inspect.Parameter.empty` where it has none."""
        _make_dataclass(cls)
        _, *parameters = inspect.signature(cls.__init__).parameters.values()
        return {p.name: p.default for p in parameters if p.kind not in _CATCH_ALL}

    def config(self) -> dict[str, Any]:
        """The name and the parameters as plain data, which `from_config` reads."""
        names = (name for name in self.defaults() if hasattr(self, name))
        return {"name": self.name} | {name: _plain(getattr(self, name)) for name in names}

    def lasting_config(self) -> dict[str, Any]:
        """`config`, for a file. It is refused unless it gives this very algorithm back."""
        for part in self.parts():
            kind, way_out = type(part), "Keep its parameters to numbers, text and algorithms."
            if CLASSES.get(part.name) is not kind:
                way_out = f"The name {part.name!r} now belongs to another class; give it its own."
            elif _comes_back(part):
                continue
            raise InputError(f"{kind.__name__} cannot be written down and made again. {way_out}")
        return self.config()

    def parts(self) -> Iterator["Algorithm"]:
        """This algorithm, and all that are among its parameters."""
        yield self
        for value in vars(self).values():
            for part in value if isinstance(value, list | tuple) else [value]:
                if isinstance(part, Algorithm):
                    yield from part.parts()

    @staticmethod
    def from_config(config: object) -> "Algorithm":
        """An algorithm from its name, a mapping of `name` and its parameters, or an operator."""
        if isinstance(config, Algorithm):
            return config
        if isinstance(config, nn.Module):
            return CLASSES[TRAINED](config)
        if not isinstance(config, str | Mapping):
            raise InputError(f"Give an algorithm such as Diffusion(), or its name; not {config!r}.")
        parameters: dict[str, Any] = {"name": config} if isinstance(config, str) else dict(config)
        check_choice("algo", name := parameters.pop("name", None), sorted(CLASSES))
        known = CLASSES[name].defaults()
        for key in parameters.keys() - known:
            raise InputError(
                f"{name} has no parameter {key}. It has: {', '.join(known) or 'none'}."
            )
        for key, default in known.items():
            if default is inspect.Parameter.empty and key not in parameters:
                raise InputError(f"{name} needs a value for its parameter {key}.")
        return CLASSES[name](**{key: _revived(value) for key, value in parameters.items()})

    def meaningless(self, call: str, reason: str) -> InputError:
        return InputError(f"{call} has no meaning for {self.name}, which {reason}.")


class BuiltFrom(NamedTuple):
    """What made an operator: an algorithm, and the edge sets that have these checksums."""

    algorithm: Algorithm
    checksums: dict[str, int]


def with_trained(
    config: Mapping[str, Any], find: Callable[[Mapping[str, Any]], Algorithm]
) -> Algorithm:
    """`from_config`, where `find` stands in for the trained operators, which no config holds."""

    def filled(value: object) -> object:
        if isinstance(value, Mapping):
            inner = {key: filled(each) for key, each in value.items()}
            return find(inner) if inner.get("name") == TRAINED else inner
        return [filled(each) for each in value] if isinstance(value, list) else value

    return Algorithm.from_config(filled(config))


def _make_dataclass(kind: type[Algorithm]) -> None:
    for each in reversed(kind.__mro__):
        own = vars(each)
        if issubclass(each, Algorithm) and not own.keys() & {"__dataclass_fields__", "__init__"}:
            inherited = {f.name: f.type for f in dataclasses.fields(each) if f.name in own}
            each.__annotations__ = inherited | inspect.get_annotations(each)
            dataclasses.dataclass(frozen=True)(each)


def _plain(value: Any) -> Any:
    if isinstance(value, Algorithm):
        return value.config()
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, Integral) else float(value)
    return value


def _revived(value: Any) -> Any:
    if isinstance(value, Mapping) and value.get("name") in list(CLASSES):
        return Algorithm.from_config(value)
    return tuple(map(_revived, value)) if isinstance(value, list) else value


def _comes_back(algorithm: Algorithm) -> bool:
    try:
        written = json.loads(json.dumps(algorithm.config()))
        trained = {one.config()["digest"]: one for one in algorithm.parts() if one.name == TRAINED}
        again = with_trained(written, lambda config: trained[config["digest"]])
        ours, theirs = ({k: _plain(v) for k, v in vars(one).items()} for one in (algorithm, again))
        return ours == theirs
    except (TypeError, ValueError, RuntimeError):  # also arrays, which have no one truth value
        return False
