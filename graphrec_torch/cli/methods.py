"""Algorithms in a configuration. An entry is a name, or a mapping with a `name` or a `_target_`."""

import dataclasses
import difflib
import importlib
import inspect
import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

import hydra.utils
from hydra.errors import InstantiationException

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.cli.imports import located, targets_in
from graphrec_torch.cli.text import escaped
from graphrec_torch.errors import InputError
from graphrec_torch.formula.registry import CLASSES, is_built_in
from graphrec_torch.tuning import Auto

_HYDRAS_OWN = ("_convert_", "_recursive_")  # an algorithm always gets plain values and algorithms
_LISTS_OF_ALGORITHMS = ("members", "candidates")


def names() -> list[str]:
    """The options of `algo`. A built-in class that must be given an object is for Python only."""
    in_python = [
        name
        for name, kind in CLASSES.items()
        if is_built_in(kind) and inspect.Parameter.empty in kind.defaults().values()
    ]
    return sorted({*CLASSES, Auto.name} - {*in_python})


def defaults(name: str) -> dict[str, Any]:
    """What `algo=NAME` stands for."""
    return {"name": name} | _written_defaults(_class_of({"name": name}))


def with_defaults(entry: dict[str, Any]) -> dict[str, Any]:
    """The entry with the parameters that it leaves out."""
    head = {key: entry[key] for key in ("name", "_target_") if key in entry}
    return head | _written_defaults(_class_of(entry)) | entry


def expanded(entry: Any, from_file: Callable[[str], dict[str, Any] | None]) -> Any:
    """The entry, with each name that is one of the user's files in algo/ replaced by that file."""
    if isinstance(entry, list):
        return [expanded(each, from_file) for each in entry]
    if not isinstance(entry, str | dict):
        return entry
    mapping = {"name": entry} if isinstance(entry, str) else dict(entry)
    if "_target_" not in mapping and (own := from_file(str(mapping.get("name")))) is not None:
        del mapping["name"]
        return with_parts_expanded(own | mapping, from_file)
    return entry if isinstance(entry, str) else with_parts_expanded(entry, from_file)


def with_parts_expanded(
    entry: dict[str, Any], from_file: Callable[[str], dict[str, Any] | None]
) -> dict[str, Any]:
    """As `expanded`, for the algorithms among an entry's parameters."""
    kind, found = _class_of(entry), dict(entry)
    for key, default in _parameters(kind).items():
        if key in entry and _holds_algorithms(kind, key):
            value = entry[key]
            nameless = isinstance(value, dict) and not value.keys() & {"name", "_target_"}
            if nameless and isinstance(default, Algorithm):
                value = default.config() | value
            found[key] = expanded(value, from_file)
    return found


def algorithm(entry: Any, **for_auto: int) -> Algorithm | Auto:
    mapping = dict(entry) if isinstance(entry, dict) else {"name": entry}
    if (kind := _class_of(mapping)) is None:
        made = instantiated(mapping) if "_target_" in mapping else Algorithm.from_config(mapping)
        if not isinstance(made, Algorithm | Auto):
            raise InputError(f"The _target_ {entry['_target_']} gives no Algorithm, but {made!r}.")
        return made
    name = kind.name
    parameters = {k: v for k, v in mapping.items() if k not in ("name", "_target_", *_HYDRAS_OWN)}
    for key, value in parameters.items():
        _check_parameter(key, name, _parameters(kind))
        if not _holds_algorithms(kind, key) or value is None:
            parameters[key] = instantiated(value)
        elif isinstance(value, list):
            parameters[key] = [algorithm(each, **for_auto) for each in value]
        elif key not in _LISTS_OF_ALGORITHMS:
            parameters[key] = algorithm(value, **for_auto)
    if issubclass(kind, Auto):
        importlib.import_module("optuna")  # a missing extra shows now, not after the data is read
        return kind(**for_auto | parameters)
    if CLASSES.get(name) is not kind:
        raise InputError(f"Two algorithms are called {name}. Give yours its own name.")
    return Algorithm.from_config({"name": name} | parameters)


def instantiated(value: Any) -> Any:
    """The value, with each mapping that has a `_target_` replaced by the object that it gives."""
    if isinstance(value, list):
        return [instantiated(each) for each in value]
    if not isinstance(value, dict):
        return value
    if "_target_" not in value:
        return {key: instantiated(each) for key, each in value.items()}
    allowed = list(targets_in(value))
    for target in allowed:
        located(target)
    # From 1.4 on, Hydra wants to be told which targets to trust: here, those that the user wrote.
    trust: dict[str, Any] = (
        {"_execution_whitelist_": allowed} if hasattr(hydra.utils, "execution_whitelist") else {}
    )
    try:
        return hydra.utils.instantiate(escaped(value), _convert_="all", **trust)
    except InstantiationException as error:
        raise InputError(f"Cannot make {value['_target_']}: {error.__cause__ or error}") from None


def _class_of(entry: Mapping[str, Any]) -> Any:
    """The class of Algorithm or Auto that an entry names, if it names one."""
    if "_target_" in entry:
        kind = None if "${" in str(entry["_target_"]) else located(entry["_target_"])
        return kind if isinstance(kind, type) and issubclass(kind, Algorithm | Auto) else None
    return Auto if entry.get("name") == Auto.name else CLASSES.get(str(entry.get("name")))


def _parameters(kind: Any) -> dict[str, Any]:
    if kind is None:
        return {}
    if issubclass(kind, Algorithm):
        return kind.defaults()
    own = {field.name: field.default for field in dataclasses.fields(kind) if field.name != "split"}
    return own | {"k": "${k}", "seed": "${seed}"}


def _written_defaults(kind: Any) -> dict[str, Any]:
    """The defaults that YAML can hold. The class supplies the others."""
    found = {}
    for key, default in _parameters(kind).items():
        if isinstance(default, Algorithm) and is_built_in(type(default)):
            default = default.name if default == type(default)() else default
        parts = default if isinstance(default, tuple | list) else [default]
        if all(isinstance(part, str | int | float | None) for part in parts):
            found[key] = json.loads(json.dumps(default))
    return found


def _holds_algorithms(kind: type, key: str) -> bool:
    parameter = inspect.signature(kind.__init__).parameters[key]  # type: ignore[misc]
    declared = "Algorithm" in str(parameter.annotation) or isinstance(parameter.default, Algorithm)
    return declared or key in _LISTS_OF_ALGORITHMS


def _check_parameter(key: str, name: str, known: Collection[str]) -> None:
    if key not in known:
        close = difflib.get_close_matches(str(key).lower(), list(known), 1)
        hint = f" Did you mean algo.{close[0]}?" if close else ""
        listed = ", ".join(known) or "none"
        raise InputError(f"algo={name} has no parameter {key}. It has: {listed}.{hint}")
