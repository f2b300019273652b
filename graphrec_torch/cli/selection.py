"""Keys that hold ids: a list in brackets, a file, or one id."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from graphrec_torch.cli.config import Config
from graphrec_torch.cli.values import exists
from graphrec_torch.data import columns
from graphrec_torch.data.columns import Role
from graphrec_torch.data.layout import Layout
from graphrec_torch.data.log import read_ids, read_log
from graphrec_torch.data.tables import FileOptions, read_table

_TABLE_NAME = re.compile(r".*\.(csv|tsv|txt|dat|parquet|jsonl|gz|bz2|zst|zip)", re.IGNORECASE)


def ids(config: Config, key: str, role: str) -> list[Any] | None:
    """The users or items, as `role` says, that `key` names."""
    value = getattr(config, key)
    return read_ids(value, role, encoding=_encoding(config)) if _is_file(value) else as_list(value)


def as_list(value: str | list[str] | None) -> list[str] | None:
    return [value] if isinstance(value, str) else value


def exclusions(config: Config) -> pd.DataFrame | list[Any] | None:
    """Pairs, from a file with a user column; or else items that are barred for everyone."""
    path = config.exclude
    if not isinstance(path, str):
        return path
    roles = {
        "user": Role(_usual(config.data.user, columns.USER)),
        "item": Role(_usual(config.data.item, [*columns.ITEM, *columns.ID]), True),
    }

    def by_position(layout: Layout, name: str) -> Mapping[str, Role]:
        keys = ("user", "item") if layout.width > 1 else ("item",)
        return {key: replace(roles[key], asked=at) for at, key in enumerate(keys)}

    encoding = _encoding(config)
    found = read_table(path, roles, by_position, FileOptions(encoding)).parts[0].positions
    if "user" not in found:
        return read_ids(path, "item", column=found["item"], encoding=encoding)
    user, item = found["user"], found["item"]
    return read_log(path, user=user, item=item, query=False, timestamp=False, encoding=encoding)


def id_files(config: Config) -> list[str]:
    values = (getattr(config, key, None) for key in ("users", "items", "allowed", "exclude"))
    return [str(value) for value in values if _is_file(value)]


def _is_file(value: object) -> bool:
    """A misspelt file name must not pass for an id."""
    return isinstance(value, str) and (exists(value) or bool(_TABLE_NAME.fullmatch(value)))


def _usual(typed: object, tiers: columns.Tiers) -> columns.Tiers:
    """The log's own name for a column comes before the usual ones."""
    return [frozenset([columns.plain(typed)]), *tiers] if isinstance(typed, str) else tiers


def _encoding(config: Config) -> str:
    return config.data.encoding or "utf-8"
