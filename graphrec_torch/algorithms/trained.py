"""A trained operator as an algorithm, so that it is served and measured like any other."""

import copy
import hashlib
import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphrec_torch.errors import InputError, check_choice
from graphrec_torch.formula.algorithm import TRAINED, Algorithm, BuiltFrom, with_trained
from graphrec_torch.formula.histories import graph_layer, width_of
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import ProfilePart, column_slice
from graphrec_torch.formula.snapshot import SavedStep, Snapshot, copied
from graphrec_torch.graph.edges import checksum
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Learned, LowRank, Operator, Sparse
from graphrec_torch.operators.eval_mode import eval_mode


@dataclass(frozen=True)
class _Facts:
    """All that is known of the layer, apart from its tensors and the algorithm that built it."""

    formula: str
    shape: tuple[int, int]
    checksums: dict[str, int]  # of the edge sets that it was built on
    numbers: dict[str, float] = field(default_factory=dict)  # the algorithm's, as learned
    other_parameters: bool = True  # than the algorithm's numbers and edge weights


class Trained(Algorithm):
    """An operator as it is at this moment. The layer is left alone, and may go on training.

    A layer from `algorithm.operator(graph)` starts from that algorithm's profile. For any other,
    `inputs` names the layer of the graph that it starts from: "items", "queries" or a further one
    for the user's history there, "users" for who the user is, or "constant" for a single 1. By
    default, the operator's input width says which.

    >>> from graphrec_torch import Recommender
    >>> users, items = torch.eye(2), torch.tensor([[0.0, 1], [1, 0], [2, 3]])
    >>> model = Recommender(LowRank(users, items)).fit(torch.eye(2, 3))
    >>> model.recommend([0])["item_id"].tolist()
    [2, 1]
    """

    name = TRAINED
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, layer: nn.Module, inputs: str | None = None):
        operator = _unwrapped(layer)
        self.inputs, self.source = inputs, None
        self.edge_weights: dict[str, Tensor] = {}
        with torch.no_grad(), eval_mode(operator):
            self.frozen = Snapshot.of(operator) if operator.is_linear() else _copy_of(operator)
            known = operator.formula(), operator.shape, _checksums(operator)
            self.facts = _Facts(*known)
            if inputs is None and isinstance(built := operator.built_from, BuiltFrom):
                self.source, numbers = built.algorithm, {}
                if isinstance(operator, Learned):
                    numbers = {name: float(operator.read(name)) for name in operator.numbers}
                    self.edge_weights = {n: copied(operator.read(n)) for n in operator.edge_sets}
                    operator = operator.operator
                self.facts = _Facts(*known, numbers, bool(list(operator.parameters())))

    def formula(self, hops: Hops) -> Operator:
        """Items that the graph has gained at its end, without edges, score 0."""
        self._check_graph(hops)
        device, (inputs, outputs) = hops.graph.device, self.facts.shape
        items, columns, first = hops.user_item.shape[1], [], 0
        for part in self.profile(hops):
            width = width_of(hops, part.layer)
            columns.append(
                torch.arange(outputs if graph_layer(part.layer) == "items" else width) + first
            )
            first += width
        if len(known := torch.cat(columns).to(device)) != inputs:
            raise InputError(
                f"The operator takes {inputs:,} inputs, but this graph's profiles have "
                f"{len(known):,}. Give it the graph that it was trained on."
            )
        if isinstance(self.frozen, Snapshot):
            operator = self.frozen.operator(device)
        else:
            operator = copy.deepcopy(self.frozen).to(device)
        if first > inputs:
            operator = Sparse.from_rows(Csr.one_hot(known, first), hops.like).T @ operator
        if items > outputs:
            operator @= column_slice(0, outputs, items, hops.like).T
        return operator

    def profile(self, hops: Hops) -> list[ProfilePart]:
        return self.source.profile(hops) if self.source else [ProfilePart(self._input_layer(hops))]

    def similarity(self, hops: Hops) -> Operator:
        """The algorithm's own map between items, or this one, or the item vectors' cosines."""
        source, frozen = self.source, self.frozen
        if source and type(source).similarity is not Algorithm.similarity:
            if self.facts.other_parameters:
                raise self.meaningless("similar_items", "has parameters that its algorithm lacks")
            return self._source_as_trained().similarity(self._trained_hops(hops))
        if [part.layer for part in self.profile(hops)] == ["items"]:
            return self.formula(hops)
        if not isinstance(frozen, Snapshot) or (vectors := frozen.output_vectors()) is None:
            raise self.meaningless("similar_items", "has no map between items and no item vectors")
        lacking = hops.user_item.shape[1] - len(vectors)
        units = F.pad(F.normalize(vectors), (0, 0, 0, lacking)).to(hops.graph.device)
        return LowRank(units, units)

    @property
    def needs_queries(self) -> bool:
        return self.source.needs_queries if self.source else self.inputs == "queries"

    def as_algorithm(self) -> Algorithm:
        """The layer's algorithm at the learned numbers, if it learned nothing else."""
        way_out = "Train it on the new graph, and fit again."
        if self.source is None or self.edge_weights or self.facts.other_parameters:
            raise InputError(
                f"This operator's weights belong to the graph that it was trained on, so it cannot "
                f"take new rows. {way_out}"
            )
        try:
            return Algorithm.from_config(self.source.config() | self.facts.numbers)
        except InputError as error:
            raise InputError(
                f"This operator was trained out of the range of {self.source.name}, so it cannot "
                f"take new rows: {error} {way_out}"
            ) from error

    def config(self) -> dict[str, Any]:
        """What it is, for a record. The tensors stand behind `digest`."""
        source = self.source and self.source.config()
        about = {"formula": self.facts.formula, "inputs": self.inputs, "source": source}
        return {"name": self.name, **about, "digest": self.digest}

    @cached_property
    def digest(self) -> str:
        if not isinstance(self.frozen, Snapshot):  # its code is part of it, so it equals no other
            return uuid.uuid4().hex[:16]
        about, arrays = self.state()
        source = self.source and self.source.config()
        digest = hashlib.sha256(json.dumps([about, self.inputs, source], default=str).encode())
        for _, array in sorted(arrays.items()):
            digest.update(array.numpy().ravel().data)
        return digest.hexdigest()[:16]

    def state(self) -> tuple[dict[str, Any], dict[str, Tensor]]:
        """The plain data and the arrays that `from_state` needs besides `config`."""
        if not isinstance(frozen := self.frozen, Snapshot):
            raise InputError(
                "This operator is not linear, so it cannot be saved without its code. Save its "
                "state_dict with torch.save, and fit it again after loading that."
            )
        about = {"facts": vars(self.facts), "steps": frozen.steps, "result": frozen.result}
        return about, frozen.arrays | {f"weights/{n}": w for n, w in self.edge_weights.items()}

    @classmethod
    def from_state(
        cls, config: Mapping[str, Any], about: Mapping[str, Any], arrays: Mapping[str, Tensor]
    ) -> Self:
        trained, program = cls.__new__(cls), dict(arrays)
        trained.inputs, trained.facts = config["inputs"], _Facts(**about["facts"])
        trained.source = config["source"] and Algorithm.from_config(config["source"])
        trained.edge_weights = {
            name.removeprefix("weights/"): program.pop(name)
            for name in arrays
            if name.startswith("weights/")
        }
        steps = [SavedStep(*step) for step in about["steps"]]
        trained.frozen = Snapshot(steps, about["result"], program)
        return trained

    def __repr__(self) -> str:
        inputs, outputs = self.facts.shape
        return f"Trained({inputs} -> {outputs}: {self.facts.formula})"

    def _check_graph(self, hops: Hops) -> None:
        edge_sets, outputs = hops.graph.edge_sets, self.facts.shape[1]
        for name, expected in self.facts.checksums.items():
            if name not in edge_sets or checksum(edge_sets[name]) != expected:
                raise InputError(
                    f"This operator was built on another graph: its {name} edges or their weights "
                    "differ. Give it that graph, or build it on this one."
                )
        degrees = hops.user_item.counts(incoming=True)
        if len(degrees) < outputs or degrees[outputs:].any():
            raise InputError(
                f"The operator scores {outputs:,} items, but the graph has {len(degrees):,}. "
                "Give it the graph that it was trained on."
            )

    def _input_layer(self, hops: Hops) -> str:
        graph, (inputs, outputs) = hops.graph, self.facts.shape
        ends = [graph.parts.ends[name] for name in graph.edge_sets]
        layers = ["users", "constant", *(last for first, last in ends if first == "users")]
        widths = {layer: width_of(hops, layer) for layer in layers} | {"items": outputs}
        if self.inputs is not None:
            check_choice("inputs", self.inputs, widths)
            return self.inputs
        match [layer for layer, width in widths.items() if width == inputs]:
            case [layer]:
                return layer
            case []:
                raise InputError(
                    f"The operator takes {inputs:,} inputs, and no layer of {graph} has that many "
                    "nodes. Give it the graph that it was trained on."
                )
            case several:
                raise InputError(
                    f"The operator's {inputs:,} inputs may be the {' or the '.join(several)}. "
                    f"Say which, as in Trained(layer, inputs={several[-1]!r})."
                )

    def _source_as_trained(self) -> Algorithm:
        """Unchecked, since training may leave a parameter's range."""
        assert self.source is not None
        source = copy.copy(self.source)
        vars(source).update(self.facts.numbers)
        return source

    def _trained_hops(self, hops: Hops) -> Hops:
        trained = Hops(hops.graph, settings=hops.settings)
        for name, weights in self.edge_weights.items():
            trained.made[name] = hops[name].with_weights(weights.to(hops.graph.device))
        return trained


def for_any_graph(algorithm: Algorithm) -> Algorithm:
    """The algorithm with each trained operator in it replaced by `as_algorithm`."""
    if not (trained := [part for part in algorithm.parts() if isinstance(part, Trained)]):
        return algorithm
    free = {part.digest: part.as_algorithm() for part in trained}
    return for_any_graph(with_trained(algorithm.config(), lambda config: free[config["digest"]]))


def _unwrapped(layer: nn.Module) -> Operator:
    if isinstance(layer, Operator):
        return layer
    if isinstance(layer, nn.parallel.DistributedDataParallel):
        return _unwrapped(layer.module)
    if hasattr(layer, "_orig_mod"):  # from torch.compile
        return _unwrapped(layer.get_submodule("_orig_mod"))
    raise InputError(
        f"A {type(layer).__name__} is no operator. Give what it has learned as one, such as "
        "LowRank(user_embeddings, item_embeddings) or Dense(item_item_matrix)."
    )


def _copy_of(operator: Operator) -> Operator:
    held = (value for module in operator.modules() for value in vars(module).values())
    # deepcopy refuses a tensor that was computed from parameters, unless it is handed a copy.
    computed = {id(t): t.detach().clone() for t in held if isinstance(t, Tensor) and t.grad_fn}
    return copy.deepcopy(operator, computed).requires_grad_(False).cpu()


def _checksums(operator: Operator) -> dict[str, int]:
    built = (part.built_from for part in operator.modules() if isinstance(part, Operator))
    return {n: s for one in built if isinstance(one, BuiltFrom) for n, s in one.checksums.items()}
