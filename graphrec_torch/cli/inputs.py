"""The data that a configuration names."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from graphrec_torch.cli import build
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.selection import beside_log, id_files
from graphrec_torch.cli.terminal import note
from graphrec_torch.data.datasets import Dataset, load_dataset
from graphrec_torch.data.log import read_log, read_titles
from graphrec_torch.data.reading.columns import NoColumnError
from graphrec_torch.data.reading.rows import require_clicks
from graphrec_torch.errors import InputError

_NOT_FOR_READERS = (
    "name",
    "path",
    "test_path",
    "history_path",
    "catalog",
    "titles",
    "title",
    "fold_queries",
    "edges",
)
_FILE_KEYS = ("data.format", "data.separator", "data.header", "data.decimal", "data.missing")


def load_data(
    config: Config, *, times: bool | None = False, queries: bool | None = None
) -> Dataset:
    """The named set, or the files `data.path`, `data.test_path` and `data.titles`.

    For `times` and `queries`, True requires the column, None reads it if it is there, and False
    leaves it unread. `queries=needs_queries(algorithms)` suits most tasks.
    """
    data = config.data
    if data.path is None and data.name == "example":
        config.refuse(*_FILE_KEYS, because="data.path names no log")
        if data.test_path is not None:
            raise InputError("data.test_path needs data.path, the log to learn from. Add it.")
    if data.history_path is not None and data.test_path is None:
        raise InputError("data.history_path needs data.test_path, with each history's next items.")
    if data.path is not None and data.min_rating is None and data.rating:
        config.refuse("data.rating", because="ratings count only with data.min_rating")
    titles = load_titles(config)
    options = _reader_options(config, times, queries)
    try:
        if data.path is None:
            dataset = load_dataset(data.name, **options)
        else:
            dataset = Dataset(data.path, read_log(data.path, **options))
    except InputError as error:
        lack = "has no query column"
        raise InputError(
            str(error).replace(f"{lack}.", f"{lack}, which {_asker(config)} needs.")
        ) from None
    require_clicks(dataset.log)
    if data.test_path is not None:
        history = data.history_path and read_log(data.history_path, **options)
        dataset = replace(dataset, test=_read_test(config, dataset.log, options), histories=history)
    return dataset if titles is None else replace(dataset, titles=titles)


def load_titles(config: Config) -> Any:
    """The titles in `data.titles`, or None."""
    data = config.data
    if data.titles is None and not data.catalog:
        config.refuse("data.title", because="data.titles and data.catalog name no file")
    return data.titles and read_titles(data.titles, title=data.title, **beside_log(config))


def input_paths(config: Config) -> list[str]:
    """The files that the run reads, for `check_output(config.output, input_paths(config))`."""
    paths = config.data.path, config.data.test_path, config.data.history_path, config.data.titles
    others = [*build.edge_files(config).values(), *id_files(config)]
    return [path for path in (*paths, config.data.catalog) if isinstance(path, str)] + others


def _read_test(config: Config, log: pd.DataFrame, options: dict[str, Any]) -> pd.DataFrame:
    """A test file has the log's columns or the usual ones, and needs only users and items."""
    path, source = config.data.test_path, log.attrs["source"]
    options = options | beside_log(config) | {"query": False, "timestamp": False, "weight": False}
    if config.task == "evaluate_search":
        options |= {"query": True, "aliases": options["aliases"] | {"query": []}}
    for role, aliases in options["aliases"].items():
        options.pop(role, None)
        if not (name := source["columns"].get(role, "")).isdecimal():  # a guess is made anew
            aliases.append(name)
    if "timestamp" in log and (name := source["columns"].get("timestamp")):  # not the rows' order
        options["timestamp"], options["aliases"]["timestamp"] = None, [name]
    if Path(path).suffix != Path(source["path"]).suffix:
        options.pop("format", None)
    if "events" in options:  # its kinds go by the log's name too, if it has any
        options["aliases"]["event"] = [source["columns"]["event"]]
    if options.get("event") is not False:
        options.pop("event", None)
    filters = {"rating": ("min_rating", "liked"), "event": ("events", "a click")}
    while True:
        try:
            return read_log(path, **options)
        except NoColumnError as error:
            if error.role not in filters:
                raise
            option, meaning = filters.pop(error.role)
            note(f"{path} has no {error.role} column, so each of its rows counts as {meaning}.")
            del options[option]


def _reader_options(config: Config, times: bool | None, queries: bool | None) -> dict[str, Any]:
    options = config.data.to_dict()
    if options["weight"] == "count":  # counted from the rows, not read from a column
        options["weight"] = None
    for role, needed in (("timestamp", times), ("query", queries)):
        if needed and options[role] is False:
            raise InputError(f"This run needs the {role} column. Remove data.{role}=false.")
        if needed is False or options[role] is None:
            options[role] = needed
    return {k: v for k, v in options.items() if v is not None and k not in _NOT_FOR_READERS}


def _asker(config: Config) -> str:
    """What needs the queries."""
    algorithm = build.algorithm(config)
    return f"algo={algorithm.name}" if build.needs_queries([algorithm]) else "this run"
