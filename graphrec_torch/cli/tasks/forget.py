"""Erase users, items or early rows from a saved model."""

from graphrec_torch.cli import build, selection, summary
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.outputs import check_model_path, save_model
from graphrec_torch.errors import InputError
from graphrec_torch.graph.graph import Graph
from graphrec_torch.recommender import storage

_FOR_ID_FILES = {"data.user", "data.item", "data.encoding"}


def run(config: Config) -> None:
    check_model_path(config)
    unused = set(config.given_among("data")) - _FOR_ID_FILES
    config.refuse("k", "cluster", "plan", *unused, because="task=forget reads no log")
    if config.users is config.items is config.before is None:
        raise InputError("task=forget needs users=, items= or before=DATE, to say what goes.")
    users, items = selection.ids(config, "users", "user"), selection.ids(config, "items", "item")
    watch = summary.Stopwatch()
    with storage.locked(config.model):
        with watch.stage("load"):
            recommender = build.saved_recommender(config)
        with watch.stage("forget"):
            old = recommender.graph
            recommender.forget(users, items, config.before)
        _show_forgotten(old, recommender.graph)
        summary.show_graph(recommender.graph)
        save_model(config, recommender, watch)


def _show_forgotten(old: Graph, new: Graph) -> None:
    lost = {"rows": len(old.events) - len(new.events)}
    lost |= {layer: len(old.ids(layer)) - len(new.ids(layer)) for layer in old.parts.layers}
    counts = [summary.counted(count, plural) for plural, count in lost.items() if count]
    summary.fact("Forgot", ", ".join(counts) or "nothing")
