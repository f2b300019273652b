"""The algorithm classes that this process has defined, by name. Nothing is ever imported here."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from graphrec_torch.formula.algorithm import Algorithm

CLASSES: dict[str, "type[Algorithm]"] = {}


def register(kind: "type[Algorithm]") -> None:
    """A later class takes a name over, as in a notebook; but none takes one of the package's."""
    if "name" not in vars(kind):
        kind.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", kind.__name__).lower()
        if is_built_in(CLASSES.get(kind.name)):
            kind.name = f"{kind.__module__}.{kind.name}"
    if not is_built_in(CLASSES.get(kind.name)) or is_built_in(kind):
        CLASSES[kind.name] = kind


def is_built_in(kind: type | None) -> bool:
    return kind is not None and kind.__module__.partition(".")[0] == "graphrec_torch"
