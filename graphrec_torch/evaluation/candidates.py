"""What `evaluate` can measure, and the label that each goes by."""

import dataclasses
from collections import Counter
from collections.abc import Mapping
from typing import Any, TypeAlias

import pandas as pd

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.record import Json, plain
from graphrec_torch.recommender import Chooser

Candidate: TypeAlias = Algorithm | Chooser | pd.DataFrame


def labelled(algorithms: Any) -> dict[str, Candidate]:
    """Each candidate under its name, with its own parameters where names are shared."""
    if isinstance(algorithms, Mapping) and "name" not in algorithms:
        found = {str(label): _candidate(each) for label, each in algorithms.items()}
    else:
        several = isinstance(algorithms, list | tuple)
        candidates = [_candidate(each) for each in (algorithms if several else [algorithms])]
        names, found = Counter(map(_name, candidates)), {}
        for number, candidate in enumerate(candidates, 1):
            name = _name(candidate)
            label = name + _changes(candidate) if names[name] > 1 else name
            found[f"{label} #{number}" if label in found else label] = candidate
    if not found:
        raise InputError("There is nothing to evaluate. Name at least one algorithm.")
    return found


def config_of(candidate: Candidate) -> Json:
    """What a record says of a candidate."""
    if isinstance(candidate, pd.DataFrame):
        return {"name": "table", "rows": len(candidate)}
    return plain(candidate)


def _candidate(given: Any) -> Candidate:
    if isinstance(given, pd.DataFrame | Chooser):
        return given
    if not isinstance(given, Algorithm | str | Mapping):
        raise InputError(
            "evaluate takes algorithms, their names or tables of recommendations; "
            f"not a {type(given).__name__}."
        )
    return Algorithm.from_config(given)


def _name(candidate: Candidate) -> str:
    if isinstance(candidate, pd.DataFrame):
        return "table"
    return getattr(candidate, "name", type(candidate).__name__.lower())


def _changes(candidate: Candidate) -> str:
    """The numbers and words among an algorithm's parameters that are not its defaults."""
    changed = [
        f"{field.name}={value}"
        for field in (dataclasses.fields(candidate) if isinstance(candidate, Algorithm) else ())
        if (value := getattr(candidate, field.name)) != field.default and field.name != "members"
    ]
    return f"({', '.join(changed)})" if changed else ""
