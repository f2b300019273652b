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
from graphrec_torch.formula.ranges import Space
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
    which by default is the class's own in snake case. Only `formula` must be written.

    `space` says where `tune` and `Auto` look for the parameters, as in `{"beta": (-1, 1)}`; see
    `Space`. A parameter that holds another algorithm brings that one's space with it.
    `differentiable` names the parameters that `operator` can make learnable. `uses_times` says
    that the formula or the profile needs the log's times.
    """

    name: ClassVar[str]
    differentiable: ClassVar[tuple[str, ...]] = ()
    space: ClassVar[Space] = {}
    uses_times: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        register(cls)

    def __new__(cls, *arguments: Any, **parameters: Any) -> Self:
        _make_dataclass(cls)  # not at its definition, since a @dataclass decorator runs later
        return super().__new__(cls)

    def formula(self, hops: Hops) -> Operator:
        """The map from profiles to item scores."""
        raise NotImplementedError

    def profile(self, hops: Hops) -> list[ProfilePart]:
        """What `formula` takes as input. By default, that is the user's row of items."""
        return [ProfilePart("items")]

    def similarity(self, hops: Hops) -> Operator:
        """The map from one item to the items like it."""
        return self.formula(hops)

    @property
    def needs_queries(self) -> bool:
        return any(inner.needs_queries for inner in self.wrapped())

    @property
    def needs_times(self) -> bool:
        return any(part.uses_times for part in self.parts())

    @property
    def eigenvectors(self) -> int:
        """The rank that the formula gives to `low_pass`, so that trials can share the vectors."""
        return max((inner.eigenvectors for inner in self.wrapped()), default=0)

    def cost(self, hops: Hops) -> float:
        """Roughly the multiply-adds for one user's scores, estimated from the graph's size.

        A search gives a costly method fewer users. The default is the cost of the algorithms that
        this one wraps, or else of two hops.
        """
        return sum(inner.cost(hops) for inner in self.wrapped()) or hops.round_trip_cost()

    def setup_cost(self, hops: Hops) -> float:
        """Roughly the multiply-adds that `formula` itself takes, apart from eigenvectors.

        Every trial pays them, so `Auto` leaves out a method where they are too many.
        """
        return sum(inner.setup_cost(hops) for inner in self.wrapped())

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

    def parameter_values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.defaults() if hasattr(self, name)}

    def with_parameters(self, changes: Mapping[str, object]) -> Self:
        """A copy with other values. "base.beta" is the `beta` of the algorithm in `base`."""
        own = {path: _revived(value) for path, value in changes.items() if "." not in path}
        for name in own:
            self._check_parameter(name)
        changed = type(self)(**self.parameter_values() | own)
        inner: dict[str, dict[str, object]] = {}
        for path in (path for path in changes if "." in path):
            name, _, rest = path.partition(".")
            inner.setdefault(name, {})[rest] = changes[path]
        wrapped = {name: changed._algorithm_in(name).with_parameters(inner[name]) for name in inner}
        return changed.with_parameters(wrapped) if wrapped else changed

    def owner_of(self, path: str) -> tuple["Algorithm", str]:
        """For a path such as "base.beta", the algorithm that has the parameter, and its name."""
        name, dot, rest = path.partition(".")
        self._check_parameter(name)
        return self._algorithm_in(name).owner_of(rest) if dot else (self, name)

    def config(self) -> dict[str, Any]:
        """The name and the parameters as plain data, which `from_config` reads."""
        return {"name": self.name} | {k: _plain(v) for k, v in self.parameter_values().items()}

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

    def wrapped(self) -> Iterator["Algorithm"]:
        """The algorithms among this one's parameters, such as a blend's members."""
        for value in vars(self).values():
            for inner in value if isinstance(value, list | tuple) else [value]:
                if isinstance(inner, Algorithm):
                    yield inner

    def parts(self) -> Iterator["Algorithm"]:
        """This algorithm, and all that it wraps at any depth."""
        yield self
        for inner in self.wrapped():
            yield from inner.parts()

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
        return CLASSES[name]._from_parameters(parameters)

    def meaningless(self, call: str, reason: str) -> InputError:
        return InputError(f"{call} has no meaning for {self.name}, which {reason}.")

    @classmethod
    def _from_parameters(cls, parameters: Mapping[str, object]) -> Self:
        for name in parameters:
            cls._check_parameter(name)
        for name, default in cls.defaults().items():
            if default is inspect.Parameter.empty and name not in parameters:
                raise InputError(f"{cls.name} needs a value for its parameter {name}.")
        return cls(**{name: _revived(value) for name, value in parameters.items()})

    @classmethod
    def _check_parameter(cls, name: str) -> None:
        if name not in (known := cls.defaults()):
            listed = ", ".join(known) or "none"
            raise InputError(f"{cls.name} has no parameter {name}. It has: {listed}.")

    def _algorithm_in(self, name: str) -> "Algorithm":
        self._check_parameter(name)
        if not isinstance(inner := getattr(self, name), Algorithm):
            raise InputError(f"The {name} of {self.name} is no algorithm, so it has no parameters.")
        return inner


AlgorithmLike = Algorithm | type[Algorithm] | str | Mapping[str, Any] | nn.Module


def as_algorithm(given: AlgorithmLike) -> Algorithm:
    """As `Algorithm.from_config`, and a class stands for that algorithm at its defaults."""
    if isinstance(given, type) and issubclass(given, Algorithm):
        return given._from_parameters({})
    return Algorithm.from_config(given)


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
    """Give the class and its parents what `@dataclass(frozen=True)` gives, where they lack it."""
    for each in reversed(kind.__mro__):
        own = vars(each)
        if not issubclass(each, Algorithm) or "__dataclass_fields__" in own:
            continue
        if "__init__" not in own:
            inherited = {f.name: f.type for f in dataclasses.fields(each) if f.name in own}
            each.__annotations__ = inherited | inspect.get_annotations(each)
            dataclasses.dataclass(frozen=True)(each)
        elif "__eq__" not in own:
            # The parent's methods see only the parent's fields, and would take all variants as one.
            methods = {"__eq__": _same_attributes, "__hash__": _hash_of_class, "__repr__": _shown}
            for name in methods.keys() - own.keys():
                setattr(each, name, methods[name])


def _same_attributes(one: Algorithm, other: object) -> bool:
    return type(one) is type(other) and vars(one) == vars(other)


def _hash_of_class(algorithm: Algorithm) -> int:
    return hash(type(algorithm))


def _shown(algorithm: Algorithm) -> str:
    values = ", ".join(f"{name}={value!r}" for name, value in algorithm.parameter_values().items())
    return f"{type(algorithm).__name__}({values})"


def _plain(value: Any) -> Any:
    if isinstance(value, Algorithm):
        return value.config()
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, Real) and not isinstance(value, bool):
        return int(value) if isinstance(value, Integral) else float(value)
    return value


def _revived(value: Any) -> Any:
    """The reverse of `_plain`. Lists become tuples, so that the algorithm can be hashed."""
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
