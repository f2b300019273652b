"""What every algorithm offers."""

import copy
import dataclasses
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, ClassVar

from torch import nn

from graphrec_torch.algorithms.hops import Hops
from graphrec_torch.algorithms.profile import Part
from graphrec_torch.data.graph import Graph
from graphrec_torch.errors import InputError, check_choice
from graphrec_torch.operators import Learned, Operator, Scalar

WALKED = ("user_item", "user_query", "query_item")
EXPONENT = -4, 4  # past these, a hub's degree to that power leaves float32's range


@dataclasses.dataclass(frozen=True)
class Algorithm:
    """Frozen parameters and a formula. It knows nothing of devices, blocks or ids."""

    name: ClassVar[str]
    differentiable: ClassVar[tuple[str, ...]] = ()

    def formula(self, hops: Hops) -> Operator:
        """The map from profiles to item scores."""
        raise NotImplementedError

    def profile(self, hops: Hops) -> list[Part]:
        return [Part("items")]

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
        for name in names:
            check_choice("learnable", name, (*self.differentiable, *WALKED, "weights"))
        hops = Hops(graph, WALKED if "weights" in names else names)
        symbolic, parameters = copy.copy(self), {}
        for name in (name for name in self.differentiable if name in names):
            parameters[name] = nn.Parameter(hops.like.new_tensor(getattr(self, name)))
            object.__setattr__(symbolic, name, Scalar(parameters, name))
        operator = symbolic.formula(hops)
        for name, hop in hops.made.items():
            if name in hops.learnable and hop.edges in operator.modules():
                hop.edges.hand_over(parameters, name)
        for name in names:
            if name not in parameters and (name != "weights" or not parameters.keys() & WALKED):
                raise InputError(f"{self} does not depend on {name}, so it cannot be learned.")
        return Learned(operator, parameters) if parameters else operator

    def config(self) -> dict[str, Any]:
        """The name and the parameters as plain data, which `from_config` reads."""
        fields = dataclasses.fields(self)
        values = {field.name: getattr(self, field.name) for field in fields}
        return {"name": self.name} | {
            key: int(v) if isinstance(v, Integral) else float(v) if isinstance(v, Real) else v
            for key, v in values.items()
        }

    @staticmethod
    def from_config(config: Any) -> "Algorithm":
        """An algorithm from its name, or from a mapping of `name` and its parameters."""
        if isinstance(config, Algorithm):
            return config
        parameters = {"name": config} if isinstance(config, str) else dict(config)
        kinds = {kind.name: kind for kind in Algorithm.__subclasses__() if hasattr(kind, "name")}
        check_choice("algo", name := parameters.pop("name", None), sorted(kinds))
        fields = [field.name for field in dataclasses.fields(kinds[name])]
        for key in parameters.keys() - fields:
            raise InputError(
                f"{name} has no parameter {key}. It has: {', '.join(fields) or 'none'}."
            )
        return kinds[name](**parameters)

    def meaningless(self, call: str, reason: str) -> InputError:
        return InputError(f"{call} has no meaning for {self.name}, which {reason}.")
