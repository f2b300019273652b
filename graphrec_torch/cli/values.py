"""What the text after `=` means. Paths, columns and ids stay as typed; Hydra parses the rest."""

import re
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from graphrec_torch.errors import InputError

_ROLES = ("user", "item", "query", "timestamp", "rating", "weight", "title")
COLUMNS = {f"data.{role}" for role in _ROLES}
FILES = {"data.path", "data.test_path", "data.titles", "model"}
IDS = {"user", "item"}
ID_LISTS = {"users", "items", "allowed", "exclude", "visitor.items", "visitor.queries"}
_FORMS = {f"data.{key}" for key in ("separator", "encoding", "time_format", "missing")}
TEXT_KEYS = COLUMNS | FILES | IDS | ID_LISTS | _FORMS | {"output", "cluster.address"}

_QUOTED = r"""(?:"[^"]*"|'[^']*')"""


def read_value(key: str, text: str) -> Any:
    if not text:
        raise InputError(f"{key}= has no value. Give it one, or leave it out.")
    if key in TEXT_KEYS:
        return _read_text(key, text)
    override = parse(key, text)
    if override is not None and override.is_sweep_override():
        raise InputError(
            f"{key}={text} gives several values. Add --multirun to run each in turn, "
            "or put a list in [brackets]."
        )
    return text if override is None else override.value()


def parse(key: str, text: str) -> Override | None:
    """Hydra's reading of a value, or None for plain text that its grammar does not cover."""
    try:
        return OverridesParser.create().parse_overrides([f"value={text}"])[0]
    except HydraException:
        if re.match(r"[\[{]|\w+\(", text):
            raise InputError(
                f"Cannot read {key}={text}. Write a list as [a,b], a mapping as {{key:value}}, "
                "and a sweep as a,b or range(start,stop,step)."
            ) from None
        return None


def split(text: str) -> list[str]:
    """The pieces between commas. A piece in quotes may hold commas, and keeps its quotes."""
    pieces = re.findall(rf"\s*({_QUOTED}|[^,]*?)\s*(?:,|\Z)", text)
    return [piece for piece in pieces if piece]


def exists(text: str) -> bool:
    try:
        return Path(text).expanduser().exists()
    except (OSError, RuntimeError):  # too long for a path, or like ~nobody
        return False


def _read_text(key: str, text: str) -> Any:
    if key in FILES | ID_LISTS and exists(text):
        return text
    if key in ID_LISTS and text.startswith("[") and text.endswith("]"):
        return [_unquoted(piece) for piece in split(text[1:-1])]
    if key in COLUMNS and text.lower() in ("true", "false"):
        return text.lower() == "true"
    return None if text == "null" and key not in IDS | ID_LISTS else _unquoted(text)


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text
