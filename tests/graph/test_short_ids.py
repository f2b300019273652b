import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from graphrec_torch.graph import short_ids, vocabulary
from graphrec_torch.graph.vocabulary import TEXT, Vocabulary

short = st.text("aA07 \x01\x7f", max_size=8)
any_id = short | st.none() | st.sampled_from(["é", "\0a", "123456789"])


@given(st.lists(short, min_size=1))
def test_short_ids_come_back_by_length_and_then_by_character(ids):
    sliced = pa.array(["skipped", *ids], TEXT)[1:]
    found, places = short_ids.distinct(short_ids.as_integers(pa.chunked_array([sliced, sliced])))
    assert found.to_pylist() == sorted(set(ids), key=lambda text: (len(text), text))
    assert found.take(places).to_pylist() == ids * 2


@given(st.lists(short | st.none()) | st.lists(any_id), st.booleans())
def test_a_vocabulary_is_the_same_by_either_way(ids, fold):
    def encoded():
        found, positions, merged = Vocabulary.encode(pa.array(ids, TEXT), fold, fold)
        return found.array.to_pylist(), positions.tolist(), merged

    expected, limits = encoded(), (vocabulary.MANY, vocabulary.FEW)
    vocabulary.MANY = vocabulary.FEW = 0
    try:
        assert encoded() == expected
    finally:
        vocabulary.MANY, vocabulary.FEW = limits
