"""Keys that hold ids: a list in brackets, a file, or one id."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from graphrec_torch.cli.config import Config
from graphrec_torch.cli.text import exists
from graphrec_torch.data.log import read_ids, read_log
from graphrec_torch.data.reading import columns
from graphrec_torch.data.reading.cells import to_ids
from graphrec_torch.data.reading.columns import Role
from graphrec_torch.data.reading.layout import Layout
from graphrec_torch.data.reading.tables import FileOptions, read_table

_TABLE_NAME = re.compile(
    r".*\.(csv|tsv|txt|dat|parquet|feather|jsonl?|xlsx|gz|bz2|xz|zst|zip)", re.IGNORECASE
)
_USER_AND_ITEMS = re.compile(r"\d+( +\d+)+")  # a line of adjacency lists


def ids(config: Config, key: str, role: str) -> list[Any] | None:
    """The users, items or queries, as `role` says, that `key` names."""
    value = getattr(config, key)
    if not _is_file(value):
        return as_list(value)
    return read_ids(value, role, missing=config.data.missing, **beside_log(config))


def beside_log(config: Config) -> dict[str, Any]:
    """How to read a file that goes with the log, and may call its columns as the log does."""
    typed = {role: getattr(config.data, role) for role in ("user", "item", "rating")}
    aliases = {role: [name] if isinstance(name, str) else [] for role, name in typed.items()}
    return {
        "encoding": config.data.encoding or "utf-8",
        "escape": config.data.escape,
        "aliases": aliases,
    }


def as_list(value: str | list[str] | None) -> list[str] | None:
    return [value] if isinstance(value, str) else value


def exclusions(config: Config) -> pd.DataFrame | list[Any] | None:
    """Pairs, from a file with a user column; or else items that are barred for everyone."""
    path = config.exclude
    if not isinstance(path, str):
        return path
    options = beside_log(config)
    roles = {"user": Role(columns.USER), "item": Role([*columns.ITEM, *columns.ID], True)}
    roles = columns.aliased(roles, options["aliases"])

    def by_position(layout: Layout, name: str) -> Mapping[str, Role]:
        keys = ("user", "item") if layout.width > 1 else ("item",)
        return {key: Role([], at) for at, key in enumerate(keys)}

    table = read_table(
        path, roles, by_position, FileOptions(options["encoding"], escape=options["escape"])
    )
    if "user" in table.cells:
        options |= table.columns
    else:
        items = read_ids(path, "item", missing=[], **options)
        if not any(_USER_AND_ITEMS.fullmatch(str(item)) for item in items):
            return items
    return read_log(path, query=False, timestamp=False, event=False, missing=[], **options)


def barred(config: Config, owner: str, role: str) -> pd.DataFrame | list[Any] | None:
    """`exclude` for lists of `role`: pairs if its file has the owners' column, or else ids.

    `owner` is what the lists call that column.
    """
    if _is_file(path := config.exclude):
        options = beside_log(config)
        usual = {"user_id": columns.USER, "query": columns.QUERY, "item": columns.ITEM}
        own = usual.get(owner, [frozenset([columns.plain(owner)])])
        roles = columns.aliased({"owner": Role(own), role: Role(usual[role])}, options["aliases"])
        file = FileOptions(options["encoding"], escape=options["escape"])
        table = read_table(path, roles, lambda layout, _: {role: Role([], 0)}, file)
        if {"owner", role} <= table.cells.keys():
            keys = {owner: "owner", "item_id" if role == "item" else role: role}
            return pd.DataFrame({to: to_ids(table.cells[key], role) for to, key in keys.items()})
    return ids(config, "exclude", role)


def id_files(config: Config) -> list[str]:
    values = (
        getattr(config, key, None)
        for key in ("users", "items", "allowed", "exclude", "queries", "history")
    )
    return [str(value) for value in values if _is_file(value)]


def _is_file(value: object) -> bool:
    """A misspelt file name must not pass for an id."""
    return isinstance(value, str) and (exists(value) or bool(_TABLE_NAME.fullmatch(value)))
