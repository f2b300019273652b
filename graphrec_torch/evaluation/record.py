"""How an evaluation was made, as plain data for a results file."""

import dataclasses
import platform
import tomllib
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.data.log import as_log
from graphrec_torch.evaluation.measurement import Measurement
from graphrec_torch.evaluation.splits import GivenTest, Split
from graphrec_torch.graph.further_edges import FurtherEdges
from graphrec_torch.graph.graph import Graph

Json: TypeAlias = "dict[str, Json] | list[Json] | str | float | bool | None"
LIBRARIES = "torch", "numba", "numpy", "pandas", "pyarrow"


def versions(*further: str) -> dict[str, str]:
    """The versions of this package, of Python, and of the main libraries and any further ones."""
    libraries = {name: metadata.version(name) for name in (*LIBRARIES, *further)}
    return {"graphrec-torch": _own_version(), "python": platform.python_version()} | libraries


def _own_version() -> str:
    """A checkout may not be installed, or be another version than the one that is."""
    project = Path(__file__).parents[2] / "pyproject.toml"
    found = tomllib.loads(project.read_text("utf-8")).get("project", {}) if project.exists() else {}
    is_ours = found.get("name") == "graphrec-torch"
    return found["version"] if is_ours else metadata.version("graphrec-torch")


@dataclasses.dataclass(frozen=True, eq=False)
class Setup:
    """What `evaluate` was given. The data is hashed only when a record is asked for."""

    algorithms: dict[str, Json]
    data: pd.DataFrame | Graph
    split: Split
    weights: str | None
    fold_queries: bool
    edges: FurtherEdges
    options: Mapping[str, object]

    def record(
        self, measurements: Mapping[str, Sequence[Measurement]], name: str | None
    ) -> dict[str, Json]:
        chosen = {
            label: [run.algorithm for run in runs]
            for label, runs in measurements.items()
            if runs[0].choice is not None
        }
        data = {"name": name} | _facts(self.data, self.weights, self.fold_queries, self.edges)
        data |= {"weights": self.weights, "fold_queries": self.fold_queries}
        split: object = self.split
        if isinstance(split, GivenTest):
            facts = {"name": GivenTest.__name__} | _facts(split.test, None, self.fold_queries, {})
            if split.history is not None:
                facts["history"] = _facts(split.history, None, self.fold_queries, {})
            split = facts
        record = {"algorithms": self.algorithms} | ({"chosen": chosen} if chosen else {})
        whole = {**record, "data": data, "split": split, **self.options, "versions": versions()}
        return {key: plain(value) for key, value in whole.items()}


def snapshot(data: pd.DataFrame | Graph) -> pd.DataFrame | Graph:
    """The data as it is now. Under pandas' copy-on-write, no column is copied until it changes."""
    return data.copy(deep=False) if isinstance(data, pd.DataFrame) else data


def plain(value: object) -> Json:
    """A value as JSON data. What has no such form, such as a function, goes by its name."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | None) or (isinstance(value, float) and np.isfinite(value)):
        return value
    if isinstance(value, Algorithm):
        return plain(value.config())
    if isinstance(value, Mapping):
        return {str(key): plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [plain(part) for part in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return plain({"name": getattr(value, "name", type(value).__name__)} | fields)
    if hasattr(value, "shape"):
        return f"{type(value).__name__} of shape {tuple(value.shape)}"
    if type(value).__str__ is not object.__str__:
        return str(value)
    return getattr(value, "__name__", type(value).__name__)


def _facts(
    data: pd.DataFrame | Graph, weights: str | None, fold_queries: bool, edges: FurtherEdges
) -> dict[str, object]:
    """Where the rows came from, how they were read, and the fingerprint of their graph."""
    if isinstance(data, Graph):
        graph, rows, source = data, len(data.events), {}
    else:
        log = as_log(data, timestamp=False)
        graph = Graph.from_log(log, weights=weights, fold_queries=fold_queries)
        rows, source = len(log), log.attrs.get("source", {})
    reading = {key: source.get(key) for key in ("path", "columns", "options")}
    return reading | {"rows": rows, "fingerprint": graph.with_edges(edges).fingerprint()}
