"""The keys that each task has, their defaults, and what to say about a wrong one."""

import difflib
import functools
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from graphrec_torch.cli import methods
from graphrec_torch.cli.text import is_list, is_text, may_be_off
from graphrec_torch.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# A wheel has conf/ inside the package, and a checkout has it beside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
GROUPS = ("task", "algo", "data", "cluster", "experiment")
_MAPPINGS = {
    "data.edges": "Name the edge set, as in data.edges.user_user=friends.csv.",
    "where": "Name the attribute, as in where.category=shoes.",
    "search": "Name the setting, as in search.half_life=7d.",
}


def options(group: str) -> list[str]:
    """A group's options, but for those in the user's folders."""
    if group == "algo":
        return methods.names()
    return sorted(file.stem for file in (CONF / group).glob("*.yaml"))


def defaults(task: str, experiment: str | None = None) -> dict[str, Any]:
    """Each dotted key of a task, with the value that it has unless the user sets it."""
    found: dict[str, Any] = {}
    for group, name in ((None, "_shared"), ("task", task), ("experiment", experiment)):
        if name is None:
            continue
        if group and name not in options(group):
            raise InputError(wrong_option(group, str(name), options(group)))
        values = dict(_read(f"{group}/{name}" if group else name))
        entries = [entry for entry in values.pop("defaults", []) if isinstance(entry, dict)]
        chosen = {key.removeprefix("override /"): v for e in entries for key, v in e.items()}
        found |= flattened(values)
        if "algo" in chosen:
            found["algo"] = methods.defaults(chosen["algo"])
        if "data" in chosen:
            found["data.name"] = chosen["data"]
    return found


def flattened(
    values: Mapping[str, Any], whole: Collection[str] = (), at: str = ""
) -> dict[str, Any]:
    """The values by their dotted keys. A mapping under a key of `whole` stays one value."""
    found: dict[str, Any] = {}
    for name, value in values.items():
        key = f"{at}{name}"
        if isinstance(value, dict) and value and key not in whole:
            found |= flattened(value, whole, f"{key}.")
        else:
            found[key] = value
    return found


def wrong_key(key: str, known: Mapping[str, Any]) -> str:
    """What to say of a key that is not among `known`, the task's defaults."""
    if inner := [each for each in known if each.startswith(f"{key}.")]:
        return f"{key} takes no value itself. Set one of {', '.join(inner)}."
    nested = [each for each in known if each.endswith(f".{key}")]
    hint = f" Did you mean {nested[0]}?" if nested else _hint(key, [*known, *GROUPS])
    tasks = [f"task={other}" for other in options("task") if key in defaults(other)]
    elsewhere = f" It belongs to {', '.join(tasks)}." if tasks else ""
    way_out = hint or " List its keys with --cfg."
    return f"task={known['task']} has no key {key}.{elsewhere}{way_out}"


def check_value(key: str, value: object, default: object) -> None:
    """Refuse a value of the wrong kind, where the library would not."""
    if isinstance(default, bool) and not isinstance(value, bool):
        raise InputError(f"{key} must be true or false, not {value!r}.")
    if key in _MAPPINGS:
        if not isinstance(value, dict):
            raise InputError(_MAPPINGS[key])
        for name, each in value.items():
            check_value(f"{key}.{name}", each, None)
    elif is_text(key) and value is not None and not (may_be_off(key) and isinstance(value, bool)):
        for each in value if is_list(key) and isinstance(value, list) else [value]:
            if isinstance(each, bool) or not isinstance(each, str | int):
                raise InputError(f"{key} must be text, not {each!r}.")


def wrong_option(group: str, name: str, offered: Collection[str]) -> str:
    hint = _hint(name, offered, f"{group}=")
    if group == "data" and not hint:
        hint = f" For a file of your own, use data.path={name}."
    return f"{group} must be one of {', '.join(offered)}; not {name!r}.{hint}"


@functools.cache
def _read(name: str) -> Mapping[str, Any]:
    return yaml.safe_load((CONF / f"{name}.yaml").read_text("utf-8"))


def _hint(word: str, offered: Iterable[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(word.lower(), list(offered), 1)
    return f" Did you mean {prefix}{close[0]}?" if close else ""
