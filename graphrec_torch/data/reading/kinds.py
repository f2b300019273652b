"""Kinds of event, such as views and purchases: which rows count, and how much."""

import difflib
import re
import unicodedata
import warnings
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphrec_torch.data.reading.columns import setting
from graphrec_torch.errors import InputError, check_number

Events = str | int | Collection[str | int] | Mapping[str, float] | Mapping[int, float] | None
"""The kinds to keep, or each one's weight."""

EVENT_WEIGHT = "event_weight"
"""The column of a log that holds the weight of each row's kind."""

NO_KIND = "(empty)"
_MOST_KINDS = 200  # a column with more holds something else
_YES, _NO = {"1", "yes", "y", "t"}, {"0", "-1", "no", "n", "f"}
_NO_INTEREST = re.compile(
    r"remov|cancel|refund|dislik|impression|delet|downvot|dismiss|thumbs? ?down|not? ?interest"
    r"|\b(un(lik|follow|sub|fav|sav|wish|cart|install)\w*|return(s|ed)?|skip(s|ped)?|hide|hidden"
    r"|reject(ed)?|block(ed)?|ignored?|exposure|shown)\b"
)


class Kinds(NamedTuple):
    counts: dict[str, int]  # the rows of each kind, commonest first
    codes: np.ndarray  # each row's position in `counts`


def checked(events: Events) -> list[str] | dict[str, float] | None:
    """The option in the one form that is recorded and compared."""
    if events is None:
        return None
    if isinstance(events, Mapping):
        for kind, weight in events.items():
            check_number(f"The weight of {kind} in data.events", weight, 0)
        return dict(sorted((_key(kind), float(weight)) for kind, weight in events.items()))
    is_one = isinstance(events, str) or not isinstance(events, Collection)
    return sorted({_key(kind) for kind in ([events] if is_one else events)})  # type: ignore[union-attr]


def weight_of(kind: str, events: Collection[str]) -> float:
    """0 for a kind that is left out. `events` has been `checked`."""
    return events.get(_key(kind), 0) if isinstance(events, Mapping) else float(_key(kind) in events)


def kinds_of(cells: pd.Series) -> Kinds:
    codes, distinct = cells.factorize(use_na_sentinel=False)
    names = pd.Series([_name(kind) for kind in distinct.tolist()], dtype=object)
    counts = pd.Series(np.bincount(codes, minlength=len(names))).groupby(names).sum()
    counts = counts.sort_values(ascending=False, kind="stable")
    return Kinds(counts.to_dict(), counts.index.get_indexer(names)[codes])


def are_kinds(cells: pd.Series) -> bool:
    """Whether a column that only its name speaks for has few values, and plain ones."""
    head = cells.iloc[: 5 * _MOST_KINDS]
    return all(map(pd.api.types.is_scalar, head.iloc[:5])) and head.nunique() <= _MOST_KINDS


def ask_about(kinds: Kinds, table: str, column: str, is_outcome: bool) -> None:
    """Refuse to count as clicks the rows that show no interest, until `events` says what to do.

    With `is_outcome`, that includes the zeros of a column of 0 and 1.
    """
    keys = {kind: _key(kind) for kind in kinds.counts}
    if is_outcome and set(keys.values()) <= _YES | _NO | {NO_KIND}:
        unwanted = [kind for kind, key in keys.items() if key in _NO]
    else:
        words = {kind: re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", kind).lower() for kind in keys}
        unwanted = [kind for kind in keys if _NO_INTEREST.search(words[kind])]
    if not unwanted:
        return
    wanted = [
        k if re.fullmatch(r"[\w.-]+", k, re.A) else f'"{k}"' for k in keys if k not in unwanted
    ]
    keep = f"{setting('event', column)} {setting('events', '[' + ','.join(wanted) + ']')}"
    way_out = f"Keep the others with {keep}" if wanted else "List the kinds to keep in data.events"
    counts = ", ".join(f"{kind} ({count:,})" for kind, count in kinds.counts.items())
    raise InputError(
        f"{table} has rows that seem to show no interest: those whose {column} is "
        f"{' or '.join(unwanted)}. Its rows by {column}: {counts}. {way_out}. "
        "To count every row as a click, set data.event to false."
    )


def row_weights(kinds: Kinds, events: Collection[str]) -> np.ndarray:
    """Each row's weight by its kind. One day's rows may well lack a kind, so that is no error."""
    weights = {kind: weight_of(kind, events) for kind in kinds.counts}
    unlisted = [_key(kind) for kind in weights if _key(kind) not in events]
    for absent in sorted(set(events) - set(map(_key, weights))):
        if close := difflib.get_close_matches(absent, unlisted, 1, cutoff=0.8):
            message = f"data.events names {absent}, which no row has, and leaves out {close[0]}."
            warnings.warn(message, stacklevel=4)
    return np.array(list(weights.values()), float)[kinds.codes]


def _name(kind: object) -> str:
    text = "" if pd.isna(kind) else " ".join(str(kind).split())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text) or NO_KIND


def _key(kind: object) -> str:
    key = unicodedata.normalize("NFKC", _name(kind)).casefold().rstrip(".")
    return {"true": "1", "false": "0"}.get(key, key)  # exports of one column differ in this
