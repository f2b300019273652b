"""A fitted model to and from a saved file: its algorithm, its classes and its settings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from graphrec_torch.algorithms import Algorithm, Trained
from graphrec_torch.engine import Settings
from graphrec_torch.errors import InputError
from graphrec_torch.formula.algorithm import with_trained
from graphrec_torch.formula.registry import CLASSES, is_built_in
from graphrec_torch.graph.graph import Graph
from graphrec_torch.output.files import PathLike
from graphrec_torch.recommender import storage


class Saved(NamedTuple):
    algorithm: Algorithm
    graph: Graph
    settings: dict[str, Any]


def save(path: PathLike, algorithm: Algorithm, graph: Graph, settings: Settings) -> None:
    states = {part.digest: part.state() for part in algorithm.parts() if isinstance(part, Trained)}
    config = {
        "algorithm": algorithm.lasting_config(),
        "classes": {part.name: _class_name(type(part)) for part in algorithm.parts()},
        "settings": {key: value for key, value in vars(settings).items() if key != "cluster"},
        "trained": {digest: about for digest, (about, _) in states.items()},
    }
    arrays = {
        f"{digest}/{name}": array.numpy()
        for digest, (_, own) in states.items()
        for name, array in own.items()
    }
    storage.save(path, graph, config, arrays)


def load(path: PathLike) -> Saved:
    graph, config, arrays = storage.load(path)
    for name, saved in config.get("classes", {}).items():
        if name not in CLASSES or not _is_same_class(CLASSES[name], saved):
            raise InputError(f"{path} was saved with the algorithm {saved}. Import it first.")

    def trained(its_config: Mapping[str, Any]) -> Trained:
        digest = its_config["digest"]
        own = {
            name.removeprefix(f"{digest}/"): torch.from_numpy(array)
            for name, array in arrays.items()
            if name.startswith(f"{digest}/")
        }
        return Trained.from_state(its_config, config["trained"][digest], own)

    return Saved(with_trained(config["algorithm"], trained), graph, config["settings"])


def _class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _is_same_class(kind: type, saved: str) -> bool:
    """A script's classes are `__main__`'s while it runs, and its module's when it is imported."""
    module, _, name = saved.rpartition(".")
    moved = is_built_in(kind) and module.startswith("graphrec_torch.")
    return name == kind.__name__ and (
        moved or module == kind.__module__ or "__main__" in (module, kind.__module__)
    )
