"""Add new rows to a saved model."""

from typing import Any

import pandas as pd

from graphrec_torch.cli import build, summary
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.outputs import check_model_path, save_model
from graphrec_torch.data.datasets import Dataset
from graphrec_torch.data.durations import parse_duration
from graphrec_torch.data.reading.sources import Source, find_sources
from graphrec_torch.errors import InputError
from graphrec_torch.graph.graph import Graph
from graphrec_torch.recommender import storage
from graphrec_torch.recommender.updates import further_rows


def run(config: Config) -> None:
    if config.data.path is None and not config.data.catalog:
        raise InputError(
            "task=update needs the new rows. Name their file with data.path=FILE, or new items "
            "with data.catalog=FILE."
        )
    check_model_path(config)
    config.refuse("k", "cluster", "plan", "data.test_path", because="task=update makes no lists")
    if config.window is not None:
        parse_duration("window", config.window)
    watch, catalog = summary.Stopwatch(), build.catalog(config) if config.data.catalog else None
    with storage.locked(config.model):
        with watch.stage("load"):
            recommender = build.saved_recommender(config)
        with watch.stage("update"):
            graph = recommender.graph
            given = _given_options(config, graph)
            if recommender.model.algorithm.needs_queries:
                given.setdefault("query", True)
            if sources := config.data.path and _new_sources(config, graph):
                log = further_rows(graph, sources, **given)
                summary.show_data(Dataset(config.data.path, log))
            elif config.window is catalog is None:
                return
            else:
                log = pd.DataFrame()
            recommender.partial_fit(log, catalog=catalog, window=config.window)
        if config.window is not None:
            gone = len(graph.events) + len(log) - len(recommender.graph.events)
            summary.fact("Forgot", f"{summary.counted(gone, 'rows')} older than {config.window}")
        summary.show_graph(recommender.graph)
        save_model(config, recommender, watch)


def _given_options(config: Config, graph: Graph) -> dict[str, Any]:
    keys = {key.removeprefix("data.") for key in config.given_among("data")}
    keys -= {"data", "path", "catalog", "title"}
    keys = {key.partition(".")[0] for key in keys}  # data.events.view is part of a mapping
    given = {key: value for key, value in config.data.to_dict().items() if key in keys}
    if graph.weights in (None, "count"):
        if given.pop("weight", graph.weights) != graph.weights:
            kept = "counts rows" if graph.weights else "has no weights"
            config.refuse("data.weight", because=f"{config.model} {kept}")
    elif given.get("weight") in ("count", False):
        raise InputError(f"{config.model} has weights from a column. Leave out data.weight.")
    return {key: value for key, value in given.items() if value is not None or key == "min_rating"}


def _new_sources(config: Config, graph: Graph) -> list[Source]:
    """The files that the model does not hold yet, so that running an update again is harmless."""
    remembered = graph.origin.reading["options"] if graph.origin.reading else {}
    encoding, new = config.data.encoding or remembered.get("encoding", "utf-8"), []
    for source in find_sources(config.data.path, encoding):
        known, whole = (not config.again and graph.origin.added_as(source)) or (None, False)
        if known and whole:
            why = f"{config.model} already has these rows, from {known.name}"
            summary.fact("Skipped", f"{source}: {why}. To count them twice, add again=true.")
        elif known and graph.weights:
            raise InputError(
                f"{source} begins with all that was added from {known.name}, "
                "and their rows would count twice. Give only the new rows, or add again=true."
            )
        else:
            new.append(source)
    return new
