import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from graphrec_torch.errors import InputError
from graphrec_torch.graph import vocabulary
from graphrec_torch.graph.vocabulary import Vocabulary

SPELLINGS = st.text("aAbß sSé É\t\x1c\xa0", max_size=4)


@pytest.fixture(params=["one by one", "vectorised"])
def both_ways(request, monkeypatch):
    if request.param == "vectorised":
        monkeypatch.setattr(vocabulary, "FEW", -1)


def encoded(column, **options):
    ids, codes, _ = Vocabulary.encode(column, **options)
    return ids.index.tolist(), codes.tolist()


def in_chunks(values):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array([values[:2], values[2:]])))


@pytest.mark.parametrize("dtype", [object, "float64", "float32", "Int8", "UInt64", "category"])
def test_numbers_of_any_type_become_sorted_integers(dtype):
    ids, codes = encoded(pd.Series([10, None, 9, 10], dtype=dtype))
    assert (ids, codes) == ([9, 10], [1, -1, 0, 1])
    assert type(ids[0]) is int


@pytest.mark.parametrize(
    "make",
    [
        lambda values: pd.Series(values, dtype=object),
        lambda values: pd.Series(values, dtype="string[python]"),
        lambda values: pd.Series(values, dtype="string[pyarrow]"),
        lambda values: pd.Series(pd.Categorical(values, ["unused", "10", "", "9", "B", "a"])),
        in_chunks,
    ],
)
def test_text_of_any_type_is_sorted_by_length_first(make):
    column = make(["10", None, "a", "9", "10", "", "B"])
    assert encoded(column) == (["9", "B", "a", "10"], [3, -1, 2, 0, 3, -1, 1])


@pytest.mark.parametrize(
    ("column", "ids"),
    [
        (pd.Series([7, "7", "007", 7.0, np.nan], dtype=object), ["7", "007"]),
        (pd.Series([1.5, 2.0]), ["2", "1.5"]),
        (pd.Series([0.0, -0.0]), [0]),
        (pd.Series([2**64 - 1, 1], dtype="uint64"), [1, 2**64 - 1]),
        (pd.Series([2**70, 1]), ["1", str(2**70)]),
        (pd.Series([uuid.UUID(int=5)]), [str(uuid.UUID(int=5))]),
        (pd.Series([None, None]), []),
        (pd.Series([None, None], dtype="category"), []),
    ],
)
def test_unusual_ids_stay_distinct_and_can_be_found(column, ids, both_ways):
    found, codes, _ = Vocabulary.encode(column)
    assert found.index.tolist() == ids
    assert found.find(column).tolist() == codes.tolist()


def test_floats_that_may_have_been_rounded_are_refused():
    with pytest.raises(InputError, match="too large to be exact"):
        Vocabulary.encode(pd.Series([2**60 + 1, None]))


@given(st.lists(SPELLINGS))
def test_folding_equals_pythons_casefold_and_split(spellings):
    keys = [" ".join(text.casefold().split()) for text in spellings]
    distinct = sorted(set(keys) - {""}, key=lambda key: (len(key), key))
    shown, codes = encoded(pd.Series(spellings, dtype=object), fold=True)
    assert codes == [distinct.index(key) if key else -1 for key in keys]
    assert [keys[spellings.index(text)] for text in shown] == distinct


@pytest.mark.parametrize(
    ("known", "asked", "expected"),
    [
        (["7", "007", "-1"], [7, -1, 8], [0, 2, -1]),
        ([7, -1], ["007", "7", "-1", "7.0", " 7", "+7", "x", "9" * 30], [-1, 0, 1] + [-1] * 5),
        ([7, 8], [8, "7", None, 7.0, 7.5, np.nan, pd.NA], [1, 0, -1, 0, -1, -1, -1]),
        (range(3), torch.tensor([2, 3, -1]), [2, -1, -1]),
        (range(3), list(torch.tensor([2, 0])), [2, 0]),
        (["Ann", "nan", "None"], pd.Series(["ann", "Ann", None], index=[5, 6, 7]), [-1, 0, -1]),
        (["a", "b"], np.array(["b", "b"]), [1, 1]),
        (["a", "b"], pd.Categorical(["b", "c"]), [1, -1]),
        (["a", "bc"], "bc", [1]),
        (["a"], [], []),
        ([], ["a"], [-1]),
        (np.array([2**64 - 1, 3], np.uint64), [3, -1], [1, -1]),
    ],
)
def test_find(known, asked, expected, both_ways):
    positions = Vocabulary.given("users", known).find(asked)
    assert positions.dtype == np.int64
    assert positions.tolist() == expected


def test_find_folds_queries(both_ways):
    queries = Vocabulary.given("queries", ["Jazz Piano", "Straße"], fold=True)
    assert queries.find([" jazz  PIANO", "STRASSE", "jazz", None]).tolist() == [0, 1, -1, -1]


@pytest.mark.parametrize(
    ("ids", "message"),
    [([2, 1, 2], "2 more than once"), (["a", None], "missing"), (["a", "A"], "fold_queries=False")],
)
def test_given_ids_must_be_distinct_and_present(ids, message):
    with pytest.raises(InputError, match=message):
        Vocabulary.given("queries", ids, fold=True)
