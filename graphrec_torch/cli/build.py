"""The algorithms and the recommender that a configuration names."""

import importlib
from collections.abc import Iterable
from typing import Any

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.cli.config import Config
from graphrec_torch.engine.cluster import Cluster
from graphrec_torch.recommender import Recommender


def algorithm(config: Config) -> Any:
    """What `algo` names: an `Algorithm`, or an `Auto`."""
    return _from_entry(config.algo.to_dict())


def algorithms(config: Config) -> list[Any]:
    """For a task whose file has the key `algos`: that list, or else `algo` alone.

    An entry is a name or a mapping: `algos=[popular,auto,{name:tripartite,alpha:0.3}]`.
    A typed `algo` replaces a list that is only the task's default.
    """
    if config.typed("algos"):
        config.refuse("algo", because="algos lists the algorithms")
    if config.algos is None or config.typed("algo"):
        return [algorithm(config)]
    entries = config.to_dict()["algos"]
    return [_from_entry(entry) for entry in (entries if isinstance(entries, list) else [entries])]


def needs_queries(chosen: Iterable[Any]) -> bool | None:
    """`load_data`'s `queries` for these algorithms: None for `Auto`, which can do without."""
    needs = {getattr(each, "needs_queries", None) for each in chosen}
    return True if True in needs else None if None in needs else False


def recommender(config: Config, algo: Any = None, **settings: Any) -> Recommender:
    """An unfitted `Recommender` for `algo`, by default the configured one.

    It has the configured device, weights and engine settings, which `settings` replace. Making it
    checks them, so do that before reading any data.
    """
    weight = config.data.weight
    configured = {
        "device": config.device,
        "weights": None
        if weight in (None, False) and weight != "0"
        else "count"
        if weight == "count"
        else "weight",
        "fold_queries": config.data.fold_queries,
    }
    chosen = algorithm(config) if algo is None else algo
    return Recommender(chosen, **configured | engine_settings(config) | settings)


def engine_settings(config: Config) -> dict[str, Any]:
    """The keywords of `Settings`. The run has one cluster, which is closed when it ends."""
    keys = ("backend", "memory", "block_size", "threads", "side")
    return {key: getattr(config, key) for key in keys} | {"cluster": _cluster(config)}


def _cluster(config: Config) -> Cluster | None:
    asked = config.cluster
    if not (asked.local or asked.address or asked.workers is not None):
        return None
    return config.resources.enter_context(Cluster(asked.address, asked.workers, config.device))


def _from_entry(entry: Any) -> Any:
    parameters = dict(entry) if isinstance(entry, dict) else {"name": entry}
    if parameters.get("name") != "auto":
        return Algorithm.from_config(parameters)
    del parameters["name"]
    return importlib.import_module("graphrec_torch.tuning").Auto(**parameters)
