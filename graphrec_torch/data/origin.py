"""Where a graph's rows came from and how they were read, so that later rows are read alike."""

import hashlib
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graphrec_torch.data.log import ROLES, as_log, read_log
from graphrec_torch.data.reading.cells import POINT_ZERO, STRING
from graphrec_torch.data.reading.columns import NoColumnError, has_ratings, names_the_ids, setting
from graphrec_torch.data.reading.formats import TEXT
from graphrec_torch.data.reading.kinds import EVENT_WEIGHT
from graphrec_torch.data.reading.rows import ID_COLUMNS, missing_words
from graphrec_torch.data.reading.sources import Source, find_sources
from graphrec_torch.errors import InputError
from graphrec_torch.output.files import PathLike

_READ_SIZE = 1 << 22
_FORM = ("format", "separator", "escape")


class Content(NamedTuple):
    """A file as it is known again under any name: the size and the hash of its plain bytes."""

    name: str
    size: int
    sha256: str

    @classmethod
    def of(cls, source: Source, sizes: Iterable[int] = ()) -> list[Self]:
        """The file's beginnings of the given sizes, as far as it reaches, and last all of it."""
        digest, size, found = hashlib.sha256(), 0, []
        if cells := source.folder_cells:  # the same bytes in another such folder are other rows
            digest.update(repr(sorted(cells.items())).encode())
        with source.open() as stream:
            for stop in (*sorted(set(sizes)), sys.maxsize):
                while size < stop and (block := stream.read(min(_READ_SIZE, stop - size))):
                    digest.update(block)
                    size += len(block)
                found.append(cls(source.member or source.name, size, digest.hexdigest()))
        return found


@dataclass(frozen=True)
class Origin:
    """`reading` has the first log's `columns` by role, all its `file_columns`, and its `options`.

    Hashing a file takes time, and matters only where rows are summed. Otherwise it waits for a
    save, and `unhashed` lists the files until then, each as `Source.stamp` gives it.
    """

    reading: Mapping[str, Any] | None = None
    files: tuple[Content, ...] = ()
    unhashed: tuple[tuple[Any, ...], ...] = field(default=(), compare=False)

    def adding(self, log: pd.DataFrame, summed: bool, first: bool = False) -> Self:
        reading, stamps, source = self.reading, (), log.attrs.get("source")
        if isinstance(source, Mapping) and "options" in source:
            reading = reading or {k: source[k] for k in ("columns", "file_columns", "options")}
            reading = {**reading, "suffix": reading.get("suffix", _suffix(source["files"]))}
            stamps = source["files"] if len(log) == source["rows"] else ()
        if reading:
            reading = {**reading, "example": first and (source or {}).get("path") == "example"}
        added = replace(self, reading=reading, unhashed=(*self.unhashed, *map(tuple, stamps)))
        return added.hashed() if summed else added

    def hashed(self) -> Self:
        sources = (Source(path, member) for path, member, *_ in self.unhashed)
        unchanged = (s for s, old in zip(sources, self.unhashed, strict=True) if s.stamp() == old)
        files = (*self.files, *(Content.of(source)[-1] for source in unchanged))
        return replace(self, files=files, unhashed=())

    def nameless(self) -> Self:
        """Without the files' names, which may be users' ids. Their contents are still known."""
        hashed = self.hashed()
        return replace(
            hashed, files=tuple(f._replace(name="an earlier file") for f in hashed.files)
        )

    def to_json(self) -> dict[str, Any]:
        return {"reading": self.reading, "files": [file._asdict() for file in self.hashed().files]}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Self:
        return cls(saved["reading"], tuple(Content(**file) for file in saved["files"]))

    def added_as(self, source: Source) -> tuple[Content, bool] | None:
        """The longest added file that `source` begins with, and whether that is all of it."""
        known = {file[1:]: file for file in self.files if file.size}
        beginnings = Content.of(source, (file.size for file in self.files))
        for beginning in reversed(beginnings):
            if beginning[1:] in known:
                return known[beginning[1:]], beginning == beginnings[-1]
        return None

    def read(self, path: PathLike | list[Source], **typed: Any) -> pd.DataFrame:
        """`read_log` as the first log was read. `typed` options serve a file of another form."""
        columns, options = self._columns(), self._options()
        sources = path if isinstance(path, list) else find_sources(path)
        if self.reading and self.reading["suffix"] != _suffix([sources[0].stamp()]):
            options = {k: v for k, v in options.items() if k not in _FORM}
        if "rating" in columns and typed.get("min_rating", True) is not None:
            options["rating"] = True
        if typed.get("event") is False:
            options.pop("events", None)
        elif "events" in typed:
            options.pop("event", None)
        aliases = {role: [name] for role, name in columns.items()}
        try:
            log = read_log(path, **options | typed, aliases=aliases)
        except NoColumnError as error:
            if error.role not in columns:
                raise
            way_out = f"The model's first log had it as {columns[error.role]}."
            if error.role == "rating":
                way_out += " To count every row as a click, set data.min_rating=null."
            if error.role == "event":
                way_out += " To count every row as a click, set data.event=false."
            raise InputError(f"{error} {way_out}") from None
        self._check(log, guessed=set(ROLES) - typed.keys())
        first = [str(cell) for name in ("user_id", "item_id") for cell in log[name].iloc[:1]]
        if options.get("header") is False and "header" not in typed and names_the_ids(first):
            raise InputError(
                f"{log.attrs['source']['path']} seems to have a header, and the model's first log "
                "had none. Say which with data.header=true or data.header=false."
            )
        return log

    def conformed(self, frame: pd.DataFrame, weights: str | None) -> pd.DataFrame:
        """A table of further rows as a log. One that has been read already is only checked."""
        source, options = frame.attrs.get("source"), self._options()
        is_read = source is not None or ("liked" in frame and "rating" not in self._columns())
        if not (is_read and {"user_id", "item_id"} <= set(frame.columns)):
            names = {str(name) for name in frame.columns}
            roles: dict[str, Any] = {r: False for r in ROLES if options.get(r) is False}
            roles |= {role: name for role, name in self._columns().items() if name in names}
            taken = {n: r for r, n in ID_COLUMNS.items() if n in names and roles.get(r, n) != n}
            if any(roles.get(role) in taken for role in ID_COLUMNS):
                raise InputError(
                    f"The model read the column {roles['user']} as its users, so it is unclear "
                    "whether these rows have been read yet. Give the file, or one log at a time."
                )
            if weights != "weight":
                roles.pop("weight", None)
            if "liked" not in frame and ("rating" in roles or has_ratings(names)):
                roles["min_rating"] = options.get("min_rating")
            frame = frame.copy(deep=False)
            frame.attrs = {}
            if "events" in options and ("event" in roles or "event" in names):
                roles["events"] = options["events"]
            elif "event" in self._columns():  # it was only counted, and may now need a question
                roles.pop("event", None)
            if "timestamp" in options:
                roles["timestamp"] = options["timestamp"]
            roles["time_format"] = options.get("time_format")
            frame = as_log(frame, **roles)
        self._check(frame, guessed=set())
        if not (missing := missing_words(options.get("missing"))):
            return frame
        ids = [name for name in ID_COLUMNS.values() if name in frame]
        spellings = [*missing, *pd.to_numeric(pd.Series(missing), errors="coerce").dropna()]
        return frame.assign(**{n: _without(frame[n], spellings) for n in ids})

    def check_update(self, log: pd.DataFrame, known: Mapping[str, pa.Array]) -> None:
        """Refuse rows that lack the model's kinds, or respell its ids, `known` by role."""
        events = self._options().get("events")
        needed = EVENT_WEIGHT if isinstance(events, Mapping) else "event"
        waived = log.attrs.get("source", {}).get("options", {}).get("event") is False
        if events is not None and needed not in log and not waived:
            raise InputError(
                f"The model was fitted with {setting('events', _typed(events))}, and the new rows "
                f"have no kinds. Give them a column {self._columns()['event']}, or read them with "
                "event=False to count each as a click."
            )
        for role, ids in known.items():
            if ID_COLUMNS[role] in log and len(ids):
                _check_spellings(log, role, ids)

    def _columns(self) -> dict[str, str]:
        return dict(self.reading["columns"]) if self.reading else {}

    def _options(self) -> dict[str, Any]:
        return dict(self.reading["options"]) if self.reading else {}

    def _check(self, log: pd.DataFrame, guessed: set[str]) -> None:
        """Refuse rows whose columns or filters mean something else than the first log's did."""
        if not (self.reading and (source := log.attrs.get("source")) and "options" in source):
            return
        name, earlier = source["path"] or "the new table", self.reading["file_columns"]
        for role in ROLES:
            old, new = self._columns().get(role), source["columns"].get(role)
            if old == new or (None in (old, new) and role not in ID_COLUMNS):
                continue
            if old in source["file_columns"] or new in earlier:
                raise InputError(
                    f"The model's {role} column is {old or 'none'}, but {name} was read with "
                    f"{new or 'none'} as that. Keep data.{role}, or fit a new model."
                )
            by_position = role in guessed and old in earlier and str(new).isdecimal()
            if by_position and earlier.index(old) != int(new):
                raise InputError(
                    f"{name} has no header, and the model's first log had its {role} in column "
                    f"{earlier.index(old)}. Name the position with data.{role}."
                )
        ours, theirs = self._options(), dict(source["options"])
        if missing_words(theirs.get("missing")) == missing_words(ours.get("missing")):
            theirs.pop("missing", None)
        weighs = isinstance(theirs.get("events"), Mapping)
        has_kinds = self._columns().get("event") in source["file_columns"] or "events" in theirs
        rated = self._columns().get("rating") in source["file_columns"]
        matters = {
            "min_rating": "min_rating" in theirs or rated or has_ratings(source["file_columns"]),
            "missing": "missing" in theirs and "missing" in ours,
            # Kinds that the first log lacked may be left out, but not weighed.
            "events": has_kinds if "events" in ours else weighs,
        }
        if "liked" in log and "min_rating" not in theirs:  # the caller's own judgement
            del matters["min_rating"]
        for key, applies in matters.items():
            if applies and ours.get(key) != theirs.get(key):
                raise InputError(
                    f"The model was fitted with {setting(key, _typed(ours.get(key)))}, but {name} "
                    f"was read with {_typed(theirs.get(key))}. Use the model's, or fit a new one."
                )


def _check_spellings(log: pd.DataFrame, role: str, known: pa.Array) -> None:
    source, ours = log.attrs.get("source", {}), known.cast(TEXT)
    name, emptied = source.get("path") or "the new table", source.get("null_words", {}).get(role)
    if emptied and "missing" not in source["options"]:
        for word in ours.filter(pc.is_in(ours, pa.array(list(emptied), TEXT))).to_pylist():
            raise InputError(
                f"The model has the {role} {word}, but in {name} a bare {word} is an empty cell. "
                "To keep it as an id, set data.missing=[]. If it marks an empty cell, list it in "
                "data.missing, or better fit a new model."
            )
    if role == "query":
        return
    distinct = log[ID_COLUMNS[role]].drop_duplicates().convert_dtypes()  # 11.0 as a number is 11
    theirs = pa.array(distinct.astype(STRING), TEXT)
    for floats, others in ((ours, theirs), (theirs, ours)):
        if len(floats := floats.filter(pc.ends_with(floats, ".0"))):
            unshared = floats.filter(pc.invert(pc.is_in(floats, others)))
            whole = pc.replace_substring_regex(unshared, POINT_ZERO, r"\1")
            for twin in whole.filter(pc.is_in(whole, others))[:1].to_pylist():
                raise InputError(
                    f"Between the model and {name}, the {role} {twin} is also written {twin}.0, "
                    "and would become two. Spell them alike, or fit a new model on the files."
                )


def _typed(value: object) -> str:
    """An option as the command line takes it."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}:{each:g}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(value)}]"
    return "null" if value is None else str(value)


def _suffix(stamps: list[Any]) -> str | None:
    """What a file's name says of its form."""
    return "".join(Path(stamps[0][1] or stamps[0][0]).suffixes[-1:]) if stamps else None


def _without(ids: pd.Series, spellings: list[Any]) -> pd.Series:
    whole = pd.api.types.is_signed_integer_dtype(ids)  # as floats, long ids would be rounded
    return (ids.astype("Int64") if whole else ids).mask(ids.isin(spellings))
