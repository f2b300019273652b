"""A fitted model to and from a saved file: its algorithm, its classes and its settings."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from graphrec_torch.algorithms import Algorithm, Trained
from graphrec_torch.engine import Settings
from graphrec_torch.errors import InputError
from graphrec_torch.formula.algorithm import with_trained
from graphrec_torch.formula.derived import to_save
from graphrec_torch.formula.registry import CLASSES, is_built_in
from graphrec_torch.graph.graph import Graph
from graphrec_torch.output.files import PathLike
from graphrec_torch.recommender import storage
from graphrec_torch.recommender.model import Model


class Saved(NamedTuple):
    algorithm: Algorithm
    graph: Graph
    settings: dict[str, Any]
    derived: dict[str, np.ndarray]


def save(path: PathLike, model: Model, settings: Settings) -> None:
    algorithm = model.algorithm
    states = {part.digest: part.state() for part in algorithm.parts() if isinstance(part, Trained)}
    config = {
        "algorithm": algorithm.lasting_config(),
        "classes": {part.name: _class_name(type(part)) for part in algorithm.parts()},
        "settings": {key: value for key, value in vars(settings).items() if key != "cluster"},
        "trained": {digest: about for digest, (about, _) in states.items()},
    }
    arrays = {
        f"trained/{digest}/{name}": array.numpy()
        for digest, (_, own) in states.items()
        for name, array in own.items()
    }
    arrays |= {f"derived/{name}": array for name, array in to_save(model.hops).items()}
    storage.save(path, model.graph, config, arrays)


def load(path: PathLike) -> Saved:
    graph, config, arrays = storage.load(path)
    for name, saved in config.get("classes", {}).items():
        if name not in CLASSES or not _is_same_class(CLASSES[name], saved):
            raise InputError(f"{path} was saved with the algorithm {saved}. Import it first.")

    def trained(its_config: Mapping[str, Any]) -> Trained:
        digest = its_config["digest"]
        own = {n: torch.from_numpy(a) for n, a in _under(f"trained/{digest}/", arrays).items()}
        return Trained.from_state(its_config, config["trained"][digest], own)

    algorithm = with_trained(config["algorithm"], trained)
    return Saved(algorithm, graph, config["settings"], _under("derived/", arrays))


def _under(prefix: str, arrays: storage.Arrays) -> storage.Arrays:
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}


def _class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _is_same_class(kind: type, saved: str) -> bool:
    """A script's classes are `__main__`'s while it runs, and its module's when it is imported."""
    module, _, name = saved.rpartition(".")
    moved = is_built_in(kind) and module.startswith("graphrec_torch.")
    return name == kind.__name__ and (
        moved or module == kind.__module__ or "__main__" in (module, kind.__module__)
    )
