"""The data that a configuration names."""

from dataclasses import replace
from typing import Any

from graphrec_torch.cli.config import Config
from graphrec_torch.data.datasets import Dataset, load_dataset
from graphrec_torch.data.log import read_log, read_titles
from graphrec_torch.errors import InputError

_NOT_FOR_READERS = ("name", "path", "test_path", "titles", "fold_queries")


def load_data(
    config: Config, *, times: bool | None = False, queries: bool | None = None
) -> Dataset:
    """The named set, or the files `data.path`, `data.test_path` and `data.titles`.

    For `times` and `queries`, True requires the column, None reads it if it is there, and False
    leaves it unread. `queries=needs_queries(algorithms)` suits most tasks. Times that are required
    are required of the log alone, not of a test file.
    """
    data = config.data
    options = _reader_options(config, times, queries)
    if data.path is None:
        dataset = load_dataset(data.name, **options)
    else:
        dataset = Dataset(data.path, read_log(data.path, **options))
    if queries and "query" not in dataset.log:
        raise _no_queries(config, dataset)
    if data.test_path is not None:
        options = _reader_options(config, False, False) | {"query": False, "timestamp": False}
        dataset = replace(dataset, test=read_log(data.test_path, **options))
    if data.titles is not None:
        titles = read_titles(data.titles, encoding=data.encoding or "utf-8")
        dataset = replace(dataset, titles=titles)
    return dataset


def input_paths(config: Config) -> list[str]:
    """The files that the run reads, for `check_output(config.output, input_paths(config))`."""
    data = config.data
    return [path for path in (data.path, data.test_path, data.titles) if path is not None]


def _reader_options(config: Config, times: bool | None, queries: bool | None) -> dict[str, Any]:
    options = config.data.to_dict()
    if options["weight"] == "count":  # counted from the rows, not read from a column
        options["weight"] = None
    if times is False or options["timestamp"] is None:
        options["timestamp"] = times
    if queries is False:
        options["query"] = False
    return {
        k: value for k, value in options.items() if value is not None and k not in _NOT_FOR_READERS
    }


def _no_queries(config: Config, dataset: Dataset) -> InputError:
    return InputError(f"{dataset.name} has no query column, which algo={config.algo.name} needs.")
