"""The algorithm classes that this process has defined, by name. Nothing is ever imported here."""

import re
from typing import Any

CLASSES: dict[str, type[Any]] = {}  # the subclasses of Algorithm


def register(kind: type[Any]) -> None:
    """File a class under its name, which by default is its own in snake case.

    It replaces an earlier class of that name, as when a notebook's cell runs again. The package's
    own classes are never replaced.
    """
    if "name" not in vars(kind):
        kind.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", kind.__name__).lower()
        if is_built_in(CLASSES.get(kind.name)):
            kind.name = f"{kind.__module__}.{kind.name}"
    if not is_built_in(CLASSES.get(kind.name)) or is_built_in(kind):
        CLASSES[kind.name] = kind


def is_built_in(kind: type | None) -> bool:
    return kind is not None and kind.__module__.partition(".")[0] == "graphrec_torch"
