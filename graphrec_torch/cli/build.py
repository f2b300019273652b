"""The algorithms and the recommender that a configuration names."""

import dataclasses
import functools
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

import pandas as pd

from graphrec_torch.cli import methods, summary
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.selection import beside_log
from graphrec_torch.data.catalog import read_catalog
from graphrec_torch.data.datasets import named_catalog
from graphrec_torch.data.edge_tables import read_edges
from graphrec_torch.engine.dask.cluster import Cluster
from graphrec_torch.engine.settings import Settings
from graphrec_torch.errors import InputError, check_choice, check_whole
from graphrec_torch.formula.search import Search
from graphrec_torch.graph.further_edges import name_and_ends
from graphrec_torch.recommender import Recommender
from graphrec_torch.tuning import Auto

_ENGINE_KEYS = [field.name for field in dataclasses.fields(Settings) if field.name != "cluster"]


def check(config: Config) -> None:
    """Refuse wrong values of the keys that all tasks share, before any work."""
    check_whole("k", config.k, 1)
    check_whole("seed", config.seed, 0, 2**32 - 1)
    algorithm(config)
    if hasattr(config, "algos"):
        algorithms(config)
    for name in edge_files(config):
        name_and_ends(name)
    Settings(**{key: getattr(config, key) for key in _ENGINE_KEYS})
    if config.backend == "torch_sparse" and not find_spec("torch_sparse"):
        raise InputError('backend=torch_sparse needs the "torch-sparse" extra of graphrec-torch.')
    if config.cluster.address is not None:
        config.refuse("cluster.workers", because="cluster.address joins a running cluster")
        if config.cluster.local:
            raise InputError("Give cluster=local to start a cluster, or cluster.address; not both.")


def algorithm(config: Config) -> Any:
    """What `algo` names: an `Algorithm`, or an `Auto`."""
    chosen = methods.algorithm(config.algo.to_dict(), k=config.k, seed=config.seed)
    if isinstance(chosen, Auto) and getattr(config, "exclude_seen", True) is False:
        return dataclasses.replace(chosen, exclude_seen=False)  # it aims at the lists asked for
    return chosen


def algorithms(config: Config) -> list[Any]:
    """For a task whose file has the key `algos`: that list, or else `algo` alone.

    An entry is a name or a mapping: `algos=[popular,auto,{name:tripartite,alpha:0.3}]`.
    An `algo` that is given replaces a list that is only the task's default.
    """
    entries = config.to_dict()["algos"]
    if entries is not None and config.given_among("algos"):
        config.refuse("algo", because="algos lists the algorithms")
    if entries is None or config.given_among("algo"):
        return [algorithm(config)]
    if entries == []:
        raise InputError("algos is empty. List some, as in algos=[popular,diffusion].")
    return [
        methods.algorithm(entry, k=config.k, seed=config.seed)
        for entry in (entries if isinstance(entries, list) else [entries])
    ]


def needs_queries(chosen: Iterable[Any]) -> bool | None:
    """`load_data`'s `queries` for these algorithms: None for `Auto`, which can do without."""
    return _needed("needs_queries", chosen)


def needs_times(chosen: Iterable[Any]) -> bool | None:
    """The same for `load_data`'s `times`."""
    return _needed("needs_times", chosen)


def _needed(need: str, chosen: Iterable[Any]) -> bool | None:
    needs = {getattr(each, need, None) for each in chosen}
    return True if True in needs else None if None in needs else False


def recommender(config: Config, algo: Any = None, **settings: Any) -> Recommender:
    """An unfitted `Recommender` for `algo`, by default the configured one.

    It has the configured device, weights, further edges and engine settings, which `settings`
    replace. Making it checks them, so do that before reading the log.
    """
    weight, encoding = config.data.weight, config.data.encoding or "utf-8"
    read = functools.partial(read_edges, encoding=encoding, escape=config.data.escape)
    files = edge_files(config).items()
    configured = {
        "device": config.device,
        "weights": "weight" if weight and weight != "count" else weight or None,
        "fold_queries": config.data.fold_queries,
        "edges": {name: read(path, name) for name, path in files},
        "catalog": catalog(config),
    }
    chosen = algorithm(config) if algo is None else algo
    return Recommender(chosen, **configured | engine_settings(config) | settings)


@functools.lru_cache(maxsize=1)
def catalog(config: Config) -> pd.DataFrame | None:
    """The file `data.catalog`, or else the named set's own."""
    data = config.data
    if data.catalog is True:
        raise InputError("data.catalog names a file, or is false to leave out a named set's.")
    if not data.catalog:
        return named_catalog(data.name) if data.catalog is data.path is None else None
    title = None if data.titles else data.title
    found = read_catalog(data.catalog, title=title, **beside_log(config))
    summary.show_catalog(data.catalog, found)
    return found


def search(config: Config) -> Search:
    given = config.search.to_dict()
    for key in given:
        check_choice(
            "A key under search", key, [field.name for field in dataclasses.fields(Search)]
        )
    return Search(**given)


def edge_files(config: Config) -> dict[str, str]:
    return {name: path for name, path in config.data.edges.to_dict().items() if path is not None}


def saved_recommender(config: Config) -> Recommender:
    """The model that `model` names. Engine settings that are given replace its own.

    An `algo` with a `_target_` may stand beside the model that it made, since it imports the class.
    """
    keeps = "a saved model keeps its own"
    imports_the_class = "_target_" in str(config.algo.to_dict())
    config.refuse(
        "data.fold_queries", "data.edges", *["algo"] * (not imports_the_class), because=keeps
    )
    settings = engine_settings(config)
    given = {key: settings[key] for key in (*config.given_among(*_ENGINE_KEYS), "cluster")}
    try:
        loaded = Recommender.load(config.model, config.device, **given)
    except InputError as error:
        way_out = "Name its module, as in imports=[module] or imports=[folder/module.py]."
        raise InputError(str(error).replace("Import it first.", way_out)) from None
    if imports_the_class and algorithm(config) != loaded.algorithm:
        config.refuse("algo", because=f"{keeps}, {loaded.algorithm}")
    return loaded


def engine_settings(config: Config) -> dict[str, Any]:
    """The keywords of `Settings`. The run has one cluster, which is closed when it ends."""
    return {key: getattr(config, key) for key in _ENGINE_KEYS} | {"cluster": _cluster(config)}


@functools.lru_cache(maxsize=1)
def _cluster(config: Config) -> Cluster | None:
    asked = config.cluster
    if not asked.local and asked.address is None and asked.workers is None:
        return None
    cluster = config.resources.enter_context(Cluster(asked.address, asked.workers, config.device))
    _ = cluster.client  # a wrong address shows now, not after the data is read
    return cluster
