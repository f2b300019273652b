"""Add new rows to a saved model."""

import pandas as pd

from graphrec_torch.cli import build, summary
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.inputs import load_data
from graphrec_torch.cli.outputs import check_model_path, save_model
from graphrec_torch.data.graph import Graph
from graphrec_torch.errors import InputError


def run(config: Config) -> None:
    if config.data.path is None:
        raise InputError("task=update needs the new rows. Name their file with data.path=FILE.")
    check_model_path(config)
    config.refuse("k", "cluster", "plan", "data.test_path", because="task=update makes no lists")
    watch = summary.Stopwatch()
    with watch.stage("load"):
        recommender = build.saved_recommender(config)
    with watch.stage("update"):
        queries = recommender.model.algorithm.needs_queries
        recommender.partial_fit(_new_rows(config, recommender.graph, queries))
    summary.show_graph(recommender.graph)
    save_model(config, recommender, watch)


def _new_rows(config: Config, graph: Graph, needs_queries: bool) -> pd.DataFrame:
    """The log, read as the model's first one was. A slip here could not be undone."""
    if graph.rejected is not None and not config.typed("data.min_rating"):
        raise InputError(
            f"{config.model} was fitted with data.min_rating. Give it again, "
            "or data.min_rating=null to count every new row as a click."
        )
    column = None if graph.weights == "count" else graph.weights
    if column is None and config.data.weight != graph.weights:
        kept = "counts rows" if graph.weights else "has no weights"
        config.refuse("data.weight", because=f"{config.model} {kept}")
    if column is not None:
        if config.data.weight in ("count", False):
            raise InputError(f"{config.model} has weights from a column. Name it in data.weight.")
        config.set("data.weight", config.data.weight or column == "weight" or column)
    required = needs_queries and config.data.query is not False
    dataset = load_data(config, queries=required or None)
    summary.show_data(dataset)
    return dataset.log if column is None else dataset.log.rename(columns={"weight": column})
