"""A recommender that is ready to use: fitted on the configured data, or loaded from `model`."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.cli import build, summary
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.inputs import load_data, load_titles
from graphrec_torch.cli.summary import Stopwatch
from graphrec_torch.cli.terminal import progress
from graphrec_torch.data.reading.columns import TIMESTAMP, Role
from graphrec_torch.graph.catalog import titles_of
from graphrec_torch.recommender import Recommender

_BESIDE_A_MODEL = {"data.catalog", "data.titles", "data.title", "data.encoding"}


@dataclass
class Fitted:
    """`titles` are by layer. The log is not kept: it is far larger than its graph."""

    recommender: Recommender
    watch: Stopwatch
    titles: dict[str, pd.Series | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.titles.get("items") is None:
            self.titles["items"] = titles_of(self.recommender.graph)

    def labels(self, layer: str, ids: Any) -> list[str]:
        """Items or queries as people know them: the id, and the title if there is one."""
        names, titles = [str(each) for each in ids], self.titles.get(layer)
        found: Any = [None] * len(names)
        if titles is not None:
            found = titles.set_axis(titles.index.astype(str)).reindex(names)
        quote = '"' if layer == "queries" else ""
        return [
            f"{quote}{name}{quote}" if pd.isna(title) else f"[{name}] {quote}{title}{quote}"
            for name, title in zip(names, found, strict=True)
        ]


def prepare(config: Config, needs_times: bool = False) -> Fitted:
    """Load or fit, and show what was read."""
    return fit(config, needs_times=needs_times) if config.model is None else _load(config)


def prepare_for_search(config: Config) -> Fitted:
    """The same with the queries and the times, where the log has them."""
    config.refuse("algo", because="a search has its own settings, as in search.half_life=7d")
    if config.model is None:
        return fit(config, whole=True, shows_algorithm=False)
    return _load(config, shows_algorithm=False)


def fit(
    config: Config, whole: bool = False, needs_times: bool = False, shows_algorithm: bool = True
) -> Fitted:
    """`whole` also reads the queries and the times that the algorithm does not need."""
    config.refuse("data.test_path", because=f"task={config.task} tests nothing")
    recommender, watch = build.recommender(config), Stopwatch()
    chooses = not isinstance(recommender.algorithm, Algorithm)  # from the rows and their times
    queries = build.needs_queries([recommender.algorithm])
    if whole and not queries:
        queries = None
    times = needs_times or build.needs_times([recommender.algorithm])
    if whole and not times:
        times = None
    with watch.stage("read"):
        dataset = load_data(config, times=times, queries=queries)
    summary.show_data(dataset)
    is_default = shows_algorithm and not (config.given_among("algo") or dataset.synthetic)
    if is_default and _has_time_column(dataset.log):
        summary.fact(
            "Note",
            f"The log has times, which {config.algo.name} ignores. Try algo=recent or algo=auto.",
        )
    titles = {"items": dataset.titles, "queries": dataset.query_titles}
    with watch.stage("fit"):
        data = dataset.log if chooses else recommender.graph_of(dataset.log)
        del dataset
        pa.default_memory_pool().release_unused()
        with progress("Choosing") if chooses else nullcontext() as report:
            recommender.fit(data, report)
    summary.show_graph(recommender.graph)
    summary.show_recommender(recommender, shows_algorithm)
    return Fitted(recommender, watch, titles)


def _has_time_column(log: pd.DataFrame) -> bool:
    """Also where they were left unread."""
    unread = log.attrs["source"]["unused_columns"]
    return "timestamp" in log or bool(Role(TIMESTAMP).matches(unread))


def _load(config: Config, shows_algorithm: bool = True) -> Fitted:
    unused = set(config.given_among("data")) - _BESIDE_A_MODEL
    unused -= {"data.item"} if config.data.catalog else set()  # it names the catalogue's column
    config.refuse(*unused, because="a saved model has its own data, which task=update adds to")
    watch = Stopwatch()
    with watch.stage("load"):
        titles = {"items": load_titles(config)}
        recommender = build.saved_recommender(config)
        if config.data.catalog:
            recommender.partial_fit(catalog=build.catalog(config))
    summary.fact("Model", config.model)
    summary.show_graph(recommender.graph)
    summary.show_recommender(recommender, shows_algorithm)
    return Fitted(recommender, watch, titles)
