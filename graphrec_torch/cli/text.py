"""Paths, columns and ids are text, however much they look like numbers or like Hydra's syntax."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

_ROLES = ("user", "item", "query", "timestamp", "rating", "weight", "event", "title")
COLUMNS = {f"data.{role}" for role in _ROLES}
IDS = {"user", "item", "query"}
ID_LISTS = {"users", "items", "allowed", "exclude", "queries", "visitor.items", "visitor.queries"}
_FILES = {f"data.{key}" for key in ("path", "test_path", "history_path", "titles", "catalog")}
_PATHS = _FILES | {"history", "model", "output"}
_FORMS = {f"data.{key}" for key in ("separator", "escape", "encoding", "time_format", "missing")}
_OTHERS = {"imports", "before", "cluster.address", "hydra.run.dir", "hydra.sweep.dir"}

# To OmegaConf, ??? is a missing value, and no escape for it works in every version.
_MARK = " (as text)"
_MISSING = re.compile(rf"\\*\?\?\?({re.escape(_MARK)})*")


def is_path(key: str) -> bool:
    return key in _PATHS or key.startswith("data.edges.")


def is_ids(key: str) -> bool:
    return key in IDS | ID_LISTS or key.startswith("where.")


def is_list(key: str) -> bool:
    return (is_ids(key) and key not in IDS) or key in ("imports", "data.missing")


def is_text(key: str) -> bool:
    return is_path(key) or is_ids(key) or key in COLUMNS | _FORMS | _OTHERS


def may_be_off(key: str) -> bool:
    """Whether true and false are no text here."""
    return key in COLUMNS or key == "data.catalog"


def exists(text: str) -> bool:
    try:
        return Path(text).expanduser().exists()
    except (OSError, RuntimeError):  # too long for a path, or like ~nobody
        return False


def escaped(value: Any) -> Any:
    """A value that comes through OmegaConf and `unmarked` as it is, be it `${x}` or `???`."""

    def escape(text: str) -> str:
        if _MISSING.fullmatch(text):
            return text + _MARK
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)

    return _on_text(escape, value)


def unmarked(value: Any) -> Any:
    return _on_text(
        lambda text: text.removesuffix(_MARK) if _MISSING.fullmatch(text) else text, value
    )


def _on_text(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _on_text(change, each) for key, each in value.items()}
    if isinstance(value, list):
        return [_on_text(change, each) for each in value]
    return change(value) if isinstance(value, str) else value
