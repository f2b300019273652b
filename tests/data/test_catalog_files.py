import json

import pandas as pd
import polars as pl
import pytest

from graphrec_torch import InputError, read_catalog
from graphrec_torch.data.catalog import as_catalog

EXPECTED = {
    ("007", "title", "Hat, red"),
    ("007", "tags", "head"),
    ("007", "tags", "winter"),
    ("b", "title", "A|B"),
    ("b", "tags", "head"),
}
RECORDS = [
    {"sku": "007", "name": "Hat, red", "tags": ["head", "winter"], "price": 3},
    {"sku": "b", "name": "A|B", "tags": ["head"], "price": 4},
]
TEXTS = {
    "wide.csv": 'item_id,title,tags\n007,"Hat, red",head|winter\nb,A|B,head\n',
    "commas.csv": "\ufeffName;SKU;tags;size\r\nHat, red;007;head, winter;1,5\r\nA|B;b; head;2\r\n",
    "repeated.tsv": "id\ttitle\ttags\n007\tHat, red\thead\n007\tNA\twinter\nb\tA|B\thead\n",
    "long.csv": 'item_id,attribute,value\n007,name,"Hat, red"\n007,tags,head\n007,tags,winter\n'
    "b,name,A|B\nb,tags,head\nb,price,3\n",
    "lists.jsonl": "\n".join(map(json.dumps, RECORDS)),
}


def rows(catalog):
    return set(catalog.itertuples(index=False, name=None))


@pytest.mark.parametrize("name", TEXTS)
def test_every_form_of_file_gives_the_same(name, tmp_path):
    (tmp_path / name).write_text(TEXTS[name], "utf-8", newline="")
    assert rows(read_catalog(tmp_path / name)) == EXPECTED


def test_every_form_of_table_does(tmp_path):
    frame = pd.DataFrame(RECORDS)
    frame.to_parquet(tmp_path / "items.parquet")
    mixed = frame.assign(tags=[["head", "winter"], "head"])
    for given in (frame, frame.set_index("sku"), mixed, pl.DataFrame(RECORDS), as_catalog(frame)):
        assert rows(as_catalog(given)) == EXPECTED
    assert rows(as_catalog(tmp_path / "items.parquet")) == EXPECTED
    assert as_catalog(frame).attrs["unused"] == ["price"]


def test_without_a_header_text_that_seldom_repeats_is_the_title(tmp_path):
    (file := tmp_path / "items.dat").write_text("1::Up (2009)::Comedy|Family\n2::Heat::Crime\n")
    assert rows(read_catalog(file)) >= {("1", "title", "Up (2009)"), ("1", "2", "Family")}
    file.write_text("1,red\n2,red\n3,red\n")
    assert set(read_catalog(file)["attribute"]) == {"1"}


def test_whole_numbers_beside_a_gap_are_one_value():
    frame = pd.DataFrame({"item_id": [1, 2], "year": [1999, None]})
    assert rows(as_catalog(frame)) == {(1, "year", "1999")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item_id,brand\na,Acme\n,Zed\n", "line 3, column item_id: an empty cell"),
        ("code,brand,title\na,Acme,Hat\n", "needs one column of item ids"),
        ("item_id,price\na,3\n", "no titles, categories or tags"),
    ],
)
def test_a_faulty_file_is_refused(text, message, tmp_path):
    (tmp_path / "items.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_catalog(tmp_path / "items.csv")


def test_an_empty_column_says_nothing():
    frame = pd.DataFrame({"item_id": [1], "title": ["Hat"], "brand": [None], "tags": [[]]})
    assert rows(as_catalog(frame)) == {(1, "title", "Hat")}
    with pytest.raises(InputError, match="no titles"):
        as_catalog(frame[:0])


def test_what_pandas_saves_is_read_as_the_frame_was(tmp_path):
    frame = pd.DataFrame(RECORDS).assign(sale=[True, False], cast=[["O'Hara", "Li, Jet"], []])
    frame.to_csv(file := tmp_path / "items.csv")
    assert rows(read_catalog(file)) == rows(as_catalog(frame))
    assert "Unnamed: 0" not in set(as_catalog(pd.read_csv(file))["attribute"])


def test_prices_and_links_are_known_under_other_names():
    measures = {"unit_price": 10, "Price (USD)": "$4.99", "photo": "https://a.example/1.png"}
    catalog = as_catalog(pd.DataFrame([{"item_id": 1, "content_rating": "PG"} | measures]))
    assert rows(catalog) == {(1, "content_rating", "PG")}
    assert catalog.attrs["unused"] == list(measures)
