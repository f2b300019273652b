"""What `evaluate` can measure, and the label that each goes by."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import pandas as pd
from torch.nn.parallel import DistributedDataParallel

from graphrec_torch.algorithms import Algorithm, Trained
from graphrec_torch.data.foreign import TableLike, as_frame, is_table
from graphrec_torch.data.log import as_log
from graphrec_torch.data.reading.columns import NoColumnError
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.data import Matrix
from graphrec_torch.evaluation.record import Json, plain
from graphrec_torch.evaluation.scores import Scores, ScoreSource
from graphrec_torch.operators import Operator
from graphrec_torch.recommender import Chooser

Candidate: TypeAlias = Algorithm | Chooser | Scores | pd.DataFrame
"""A DataFrame here is a table of lists. One of scores has become `Scores`."""

CandidateLike: TypeAlias = (
    Candidate | TableLike | Operator | ScoreSource | str | Mapping[str, object]
)
Candidates: TypeAlias = CandidateLike | Sequence[CandidateLike] | Mapping[str, CandidateLike]


def labelled(algorithms: Candidates) -> dict[str, Candidate]:
    """Each candidate under its name, with its own parameters where names are shared."""
    if isinstance(algorithms, Mapping) and "name" not in algorithms:
        found = {str(label): as_candidate(each) for label, each in algorithms.items()}
    else:
        several = isinstance(algorithms, list | tuple) and not _are_factors(algorithms)
        given = algorithms if several and isinstance(algorithms, Sequence) else [algorithms]
        candidates = [as_candidate(each) for each in given]
        names, found = Counter(map(_name, candidates)), {}
        for number, candidate in enumerate(candidates, 1):
            name = _name(candidate)
            label = name + _changes(candidate) if names[name] > 1 else name
            found[f"{label} #{number}" if label in found else label] = candidate
    if not found:
        raise InputError("There is nothing to evaluate. Name at least one algorithm.")
    return found


def as_candidate(given: object) -> Candidate:
    if isinstance(given, Algorithm | str | Mapping) or _is_operator(given):
        return Algorithm.from_config(given)
    if isinstance(given, pd.DataFrame):
        return given if _holds_lists(given) else _unless_square(Scores(given))
    if is_table(given):  # it has no index to hold the users of a matrix
        return as_frame(given)
    if isinstance(given, Chooser | Scores):
        return given
    if isinstance(given, Matrix) or (isinstance(given, tuple) and _are_factors(given)):
        return _unless_square(Scores(given))
    if callable(given) and not isinstance(given, type):
        return Scores(given)
    raise InputError(
        "evaluate takes algorithms, their names, trained operators, scoring functions, matrices "
        f"of scores or tables of recommendations; not a {type(given).__name__}."
    )


def is_fitted(candidate: Candidate) -> bool:
    """Whether it was trained elsewhere, and so belongs to one split."""
    if isinstance(candidate, Algorithm):
        return any(isinstance(part, Trained) for part in candidate.parts())
    return isinstance(candidate, Scores | pd.DataFrame)


def config_of(candidate: Candidate) -> Json:
    """What a record says of a candidate."""
    if isinstance(candidate, pd.DataFrame):
        return {"name": "table", "rows": len(candidate)}
    if isinstance(candidate, Scores):
        return {"name": _name(candidate), "shape": list(candidate.shape)}
    return plain(candidate)


def _is_operator(given: object) -> bool:
    """Also inside `torch.compile` or `DistributedDataParallel`. Other modules score users."""
    if isinstance(given, DistributedDataParallel):
        return _is_operator(given.module)
    inner = getattr(given, "_orig_mod", None)
    return isinstance(given, Operator) if inner is None else _is_operator(inner)


def _are_factors(given: object) -> bool:
    return (
        isinstance(given, tuple) and len(given) == 2 and all(isinstance(m, Matrix) for m in given)
    )


def _holds_lists(table: pd.DataFrame) -> bool:
    try:
        as_log(table.iloc[:0], query=False, timestamp=False)
    except NoColumnError:
        return False
    return True


def _unless_square(scores: Scores) -> Scores:
    """Refuse scores that would fit just as well with users and items exchanged."""
    users, items = (
        set(scores.ids[layer].array.to_pylist()) if layer in scores.ids else None
        for layer in ("users", "items")
    )
    if scores.shape[0] == scores.shape[1] and users == items:
        raise InputError(
            f"{scores} is square, so its shape does not show which side has the users. "
            "If they come first, as rows or as the first factors, say so with Scores(...)."
        )
    return scores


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
