"""The ids of one layer of the graph, and the way from an id to its position.

An id is a whole number or text. Any other value stands for its spelling, and a number is the
same id as the text that spells it: 7 is "7", and never "007".
"""

from __future__ import annotations

import unicodedata
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import torch

from graphrec_torch.data.foreign import as_column
from graphrec_torch.errors import InputError
from graphrec_torch.graph import short_ids

TEXT = pa.large_string()
MANY = 1 << 21  # rows; below, a hash table stays in the cache and beats sorting
FEW = 2048  # up to here, looking ids up one by one beats hashing the vocabulary anew


class Vocabulary:
    """Distinct ids in a fixed order. With `fold`, case and spacing do not tell ids apart."""

    def __init__(self, ids: pa.Array | range, fold: bool = False) -> None:
        self._ids = ids
        self.fold = fold

    @classmethod
    def given(cls, name: str, ids: Any, fold: bool = False) -> Vocabulary:
        """The caller's own ids, in the caller's order."""
        if isinstance(ids, range | pd.RangeIndex) and (ids.start, ids.step) == (0, 1):
            return cls(range(len(ids)), fold)
        vocabulary = cls(as_ids(ids), fold)
        keys = vocabulary.keys
        if keys.null_count:
            raise InputError(f"{name} holds a missing value, which cannot be an id. Remove it.")
        if not vocabulary._is_sorted and len(keys.unique()) < len(keys):
            twice = keys[int(keys.to_pandas().duplicated().argmax())].as_py()
            way_out = ", or pass fold_queries=False to tell spellings apart" if fold else ""
            raise InputError(f"{name} holds {twice!r} more than once. List each id once{way_out}.")
        return vocabulary

    @classmethod
    def encode(
        cls, column: Any, fold: bool = False, blank_is_missing: bool = False
    ) -> tuple[Vocabulary, np.ndarray, int]:
        """A column's sorted ids, each row's position (-1 if missing), and the spellings merged.

        Numbers are sorted by value, text by length and then by code point. Of several spellings
        the shortest is shown, and of those the last in that order, so "Jazz" before "JAZZ".
        """
        spellings, codes = _distinct(to_arrow(column))
        keys = _folded(spellings) if fold else spellings
        order = _order(keys, spellings if fold else None)
        if keys.type == TEXT:
            visible = _folded(keys) if blank_is_missing and not fold else keys
            order = order[_numpy(pc.not_equal(visible, ""))[order]]
        respelt = fold and not keys.equals(spellings)
        keys, first = keys.take(order), np.ones(len(order), bool)
        first[1:] = _numpy(pc.not_equal(keys[1:], keys[:-1]))
        keys = keys if first.all() else keys.filter(first)
        positions = np.full(len(spellings) + 1, -1, np.int32)
        positions[order] = first.cumsum(dtype=np.int32) - 1
        vocabulary = cls(spellings.take(order[first]) if respelt else keys, fold)
        vocabulary.keys, vocabulary._is_sorted = keys, True
        return vocabulary, positions[codes], len(order) - len(keys)

    def __len__(self) -> int:
        return len(self._ids)

    def __reduce__(self) -> tuple[type, tuple[Any, bool]]:
        return Vocabulary, (self._ids, self.fold)  # the caches are larger than the ids

    @cached_property
    def array(self) -> pa.Array:
        """The ids as Arrow integers or text."""
        return pa.array(np.arange(len(self))) if isinstance(self._ids, range) else self._ids

    @cached_property
    def index(self) -> pd.Index:
        """The ids as a pandas Index."""
        if isinstance(self._ids, range):
            return pd.RangeIndex(len(self))
        return pd.Index(self._ids.to_pandas())

    @property
    def is_folded(self) -> bool:
        """Whether every id is shown in the form that it is matched by."""
        return self.keys.equals(self.array)

    def find(self, ids: Any) -> np.ndarray:
        """The position of each id, or -1 where it is unknown."""
        ids = as_sequence(ids)
        if len(ids) > FEW:
            keys = as_ids(ids)
            keys, known = _alike(_folded(keys) if self.fold else keys, self.keys)
            return _positions(keys, known)
        if isinstance(ids, pa.Array | pa.ChunkedArray):
            ids = ids.to_pylist()
        elif hasattr(ids, "tolist"):
            ids = ids.tolist()
        return np.array([self._find_one(value) for value in ids], np.int64)

    def union(self, other: Vocabulary) -> tuple[Vocabulary, np.ndarray, np.ndarray]:
        """These ids and the `other`'s, with the new position of each of the two's.

        Sorted ids stay sorted. In any other order they keep their places, and the new ones follow.
        """
        ours, theirs = _alike(self.array, other.array)
        our_keys, their_keys = _alike(self.keys, other.keys)
        match = _positions(our_keys, their_keys)
        shared = np.flatnonzero(match >= 0)
        found = np.full(len(other), -1)
        found[match[shared]] = shared
        new = np.flatnonzero(found < 0)
        new = new[_order(their_keys.take(new))]
        found[new] = len(self) + np.arange(len(new))

        keys = pa.concat_arrays([our_keys, their_keys.take(new)])
        if not self._is_sorted:
            order = np.arange(len(keys))
        elif our_keys.type != self.keys.type:  # as text, negative numbers change places
            order = _order(keys)
        else:
            order = np.insert(
                np.arange(len(self)), _bisect(our_keys, keys[len(self) :]), found[new]
            )
        positions = np.empty_like(order)
        positions[order] = np.arange(len(order))

        source = np.concatenate([np.arange(len(self)), len(self) + new])
        if self.fold and ours.type == TEXT:
            better = shared[_reads_better(theirs.take(match[shared]), ours.take(shared))]
            source[better] = len(self) + match[better]
        merged = Vocabulary(pa.concat_arrays([ours, theirs]).take(source[order]), self.fold)
        merged.keys = keys.take(order) if self.fold else merged.array
        return merged, positions[: len(self)], positions[found]

    def typed_like(self, other: Vocabulary | None) -> Vocabulary:
        """These ids as integers, if the `other`'s are that and each of these spells one."""
        if not other or other.array.type == TEXT or self.array.type != TEXT:
            return self
        if not pc.all(pc.match_substring_regex(self.array, r"^(0|-?[1-9]\d{0,17})$")).as_py():
            return self
        return Vocabulary(self.array.cast(pa.int64()), self.fold)

    def filter(self, kept: np.ndarray) -> Vocabulary:
        """The ids that a mask keeps, in their order."""
        if kept.all():
            return self
        fewer = Vocabulary(self.array.filter(kept), self.fold)
        fewer.keys = self.keys.filter(kept) if self.fold else fewer.array
        return fewer

    def spelt_as(self, other: Vocabulary) -> Vocabulary:
        """These ids, each in the `other`'s spelling where that has it."""
        theirs = other.array.cast(TEXT).take(
            pc.index_in(self.keys.cast(TEXT), other.keys.cast(TEXT))
        )
        respelt = Vocabulary(pc.coalesce(theirs, self.array.cast(TEXT)), self.fold)
        respelt.keys = self.keys.cast(TEXT)
        return respelt

    def _find_one(self, value: object) -> int:
        text = value if isinstance(value, str) else spelling_of(value)
        if text is None:
            return -1
        if self.fold:
            text = _fold(text)
        if not isinstance(self._ids, range) and self._ids.type == TEXT:
            return self._by_text.get(text, -1)
        try:
            return self.index.get_loc(int(text)) if str(int(text)) == text else -1
        except (KeyError, ValueError):
            return -1

    @cached_property
    def keys(self) -> pa.Array:
        """The ids in the form that they are matched by."""
        return _folded(self.array) if self.fold else self.array

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return dict(zip(_numpy(self.keys), range(len(self)), strict=True))

    @cached_property
    def _is_sorted(self) -> bool:
        return bool(_precedes(self.keys[:-1], self.keys[1:]).all())


def as_ids(ids: Any) -> pa.Array:
    """Any ids as one array of 64-bit integers or of text."""
    return _plain(to_arrow(ids))


def as_sequence(ids: Any) -> Any:
    """One id or any collection of ids, as something with a length."""
    if not isinstance(ids, pa.ChunkedArray):
        ids = as_column(ids)
    if isinstance(ids, torch.Tensor):
        return ids.detach().cpu().numpy().reshape(-1)
    if isinstance(ids, str | bytes) or not hasattr(ids, "__iter__"):
        return [ids]
    if isinstance(ids, np.ndarray):
        return ids.reshape(-1)
    return ids if isinstance(ids, pd.Series | pd.Index | pa.Array | pa.ChunkedArray) else list(ids)


def to_arrow(ids: Any) -> pa.ChunkedArray:
    """Any ids as Arrow numbers or text, perhaps dictionary-encoded."""
    ids = as_sequence(ids)
    try:
        array = (
            ids if isinstance(ids, pa.Array | pa.ChunkedArray) else pa.array(ids, from_pandas=True)
        )
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64(), pa.string(), TEXT):
            return pa.chunked_array([array]) if isinstance(array, pa.Array) else array
    except (pa.ArrowException, OverflowError, TypeError):
        pass  # mixed types, or one that Arrow lacks
    values = ids.to_pylist() if isinstance(ids, pa.Array | pa.ChunkedArray) else ids
    return pa.chunked_array([[spelling_of(value) for value in values]], TEXT)


def _plain(ids: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The output of `to_arrow` as one array of 64-bit integers or of text."""
    if pa.types.is_dictionary(ids.type):
        ids = ids.cast(ids.type.value_type)
    if pa.types.is_floating(ids.type):
        largest = pc.max(pc.abs(ids)).as_py() or 0
        if largest > 2 ** (53 if ids.type == pa.float64() else 24):
            raise InputError(
                f"The id {largest!r} is a float too large to be exact. "
                "Read the ids as text or as Int64."
            )
        if pc.all(pc.equal(ids, pc.floor(ids)), min_count=0).as_py():
            ids = ids.cast(pa.int64())
        else:
            ids = pa.array([spelling_of(value) for value in ids.to_pylist()], TEXT)
    elif pa.types.is_integer(ids.type):
        ids = ids.cast(pa.uint64() if (pc.max(ids).as_py() or 0) >= 2**63 else pa.int64())
    else:
        ids = ids.cast(TEXT)
    return ids.combine_chunks() if isinstance(ids, pa.ChunkedArray) else ids


def _distinct(column: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The values that occur, and each row's place among them (-1 if missing)."""
    if pa.types.is_dictionary(column.type):
        categories = column.combine_chunks()
        if not categories.dictionary.null_count:
            used, codes = _distinct(pa.chunked_array([categories.indices]))
            return _plain(categories.dictionary.take(used)), codes
        column = column.cast(column.type.value_type)
    if len(column) > MANY and (numbers := short_ids.as_integers(column)) is not None:
        return short_ids.distinct(numbers)  # a missing id becomes "", which is missing too
    encoded = column.dictionary_encode().chunks  # they share one dictionary
    if not encoded:
        return pa.array([], pa.int64()), np.empty(0, np.int32)
    codes = pa.chunked_array([chunk.indices for chunk in encoded]).fill_null(-1).to_numpy()
    return _plain(encoded[-1].dictionary), codes


def spelling_of(value: Any) -> str | None:
    if isinstance(value, torch.Tensor):
        value = value.item()
    if not isinstance(value, int) and pd.isna(value) is True:
        return None
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _fold(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text.casefold()).split())


def _folded(ids: pa.Array) -> pa.Array:
    """`_fold` of each id. Arrow has no casefold, so it takes just the tidy ASCII ones."""
    if ids.type != TEXT:
        return ids
    spaced = pc.or_(pc.starts_with(ids, " "), pc.ends_with(ids, " "))
    spaced = pc.or_(spaced, pc.match_substring(ids, "  "))
    untidy = pc.or_(spaced, pc.invert(pc.ascii_is_printable(ids))).fill_null(False)
    folded = pa.array([_fold(text) for text in _numpy(ids.filter(untidy))], TEXT)
    return pc.replace_with_mask(pc.ascii_lower(ids), untidy, folded)


def _alike(first: pa.Array, second: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Both arrays in one type: numbers if that can hold them all, or else text."""
    if first.type == second.type or not len(second):
        return first, second.cast(first.type)
    if not len(first):
        return first.cast(second.type), second
    both = first, second
    unsigned = all(ids.type != TEXT and (pc.min(ids).as_py() or 0) >= 0 for ids in both)
    kind = pa.uint64() if unsigned else TEXT
    return first.cast(kind), second.cast(kind)


def _positions(keys: pa.Array, among: pa.Array) -> np.ndarray:
    return _numpy(pc.index_in(keys, value_set=among).fill_null(-1)).astype(np.int64)


def _order(keys: pa.Array, spellings: pa.Array | None = None) -> np.ndarray:
    """The order that sorts `keys`, with the spelling that `_reads_better` first among equals."""
    if len(keys) > FEW and (spellings is None or spellings.equals(keys)):
        numbers = short_ids.as_integers(keys)
        if numbers is not None:
            return numbers.argsort(kind="stable" if (numbers[1:] > numbers[:-1]).all() else None)
    columns = [(keys, "ascending")]
    if keys.type == TEXT:
        columns.insert(0, (pc.utf8_length(keys), "ascending"))
        if spellings is not None and not spellings.equals(keys):
            columns += [(pc.utf8_length(spellings), "ascending"), (spellings, "descending")]
    batch = pa.record_batch({str(n): column for n, (column, _) in enumerate(columns)})
    sort_keys = [(str(n), direction) for n, (_, direction) in enumerate(columns)]
    return _numpy(pc.sort_indices(batch, sort_keys=sort_keys)).view(np.int64)


def _precedes(first: pa.Array, second: pa.Array) -> np.ndarray:
    less = _numpy(pc.less(first, second))
    return _shorter(first, second, on_a_tie=less) if first.type == TEXT else less


def _reads_better(first: pa.Array, second: pa.Array) -> np.ndarray:
    return _shorter(first, second, on_a_tie=_numpy(pc.greater(first, second)))


def _shorter(first: pa.Array, second: pa.Array, on_a_tie: np.ndarray) -> np.ndarray:
    excess = _numpy(pc.subtract(pc.utf8_length(first), pc.utf8_length(second)))
    return np.where(excess == 0, on_a_tie, excess < 0)


def _bisect(known: pa.Array, keys: pa.Array) -> np.ndarray:
    """For each key, how many of the sorted `known` precede it."""
    count = np.zeros(len(keys), np.int64)
    for bit in reversed(range(len(known).bit_length())):
        probe = np.minimum(count + (1 << bit), len(known))
        count = np.where(_precedes(known.take(probe - 1), keys), probe, count)
    return count


def _numpy(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)
