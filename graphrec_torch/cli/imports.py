"""The user's own modules, which `imports` and `_target_` name."""

import importlib
import os
import pkgutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from graphrec_torch.errors import InputError

_WHERE = "Install its module, or put it in the working folder or in that of --config-dir."


def import_all(
    imports: Sequence[str], targets: Iterable[str], folders: Sequence[Path], start: Path
) -> list[str]:
    """Import each module or .py file, and make the modules of `targets` importable.

    Returns `imports` with the files that were found in `folders`, as paths from `start`. That list
    finds the same modules again without the folders, as a saved configuration must.
    """
    places = [start, *folders, *(f / "algo" for f in folders), *(f.parent for f in folders)]
    files = {entry: start / Path(entry).expanduser() for entry in imports if _is_file(entry)}
    for entry, file in files.items():
        if not file.exists():
            raise InputError(f"imports names {entry}, which does not exist.")
    for name in (*(entry for entry in imports if entry not in files), *targets):
        top = name.partition(".")[0]
        if top == "graphrec_torch" or top in (file.stem for file in files.values()):
            continue
        tried = (place / f"{top}{ending}" for place in places for ending in (".py", ""))
        if found := next(
            (path for path in tried if path.is_file() or any(path.glob("*.py"))), None
        ):
            shown = found.relative_to(start) if found.is_relative_to(start) else found
            files[f"{shown}{os.sep * found.is_dir()}"] = found
    sys.path[:0] = [str(file.parent) for file in files.values() if str(file.parent) not in sys.path]
    importlib.invalidate_caches()
    entries = list(dict.fromkeys([*files, *imports]))
    for entry in entries:
        _import(files[entry].stem if entry in files else entry)
    return entries


def targets_in(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        if "_target_" in value:
            yield str(value["_target_"])
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from targets_in(each)


def located(target: object) -> Any:
    """The class or function that a `_target_` names."""
    try:
        return pkgutil.resolve_name(str(target))
    except (ImportError, AttributeError, ValueError) as error:
        way_out = _WHERE if isinstance(error, ImportError) else "Write it as module.Class."
        raise InputError(f"Cannot find the _target_ {target}: {error}. {way_out}") from None


def _is_file(entry: str) -> bool:
    return entry.endswith(".py") or "/" in entry or os.sep in entry


def _import(module: str) -> None:
    try:
        if not module or module.startswith("."):
            raise ImportError("it is no module's full name")
        # A __pycache__ folder would be left among the user's files.
        before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            importlib.import_module(module)
        finally:
            sys.dont_write_bytecode = before
    except ImportError as error:
        raise InputError(f"Cannot import {module}: {error}. {_WHERE}") from None
