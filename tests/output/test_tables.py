import csv
import json
import signal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from graphrec_torch.data.log import read_log
from graphrec_torch.errors import InputError
from graphrec_torch.output import tables as writing
from graphrec_torch.output.tables import FORMATS, check_format, write_table

AWKWARD = [
    "007",
    "7",
    "NA",
    "null",
    "1e3",
    "9" * 19,
    'a"b',
    "a,b;c|d\te",
    "a\r\nb",
    "\\",
    "\u2028é",
]
IDS = st.lists(st.text(min_size=1) | st.text("=+-@'\",\t\n a1", min_size=1), min_size=1, max_size=9)


def table_of(ids):
    return pa.table({"user_id": ids, "item_id": pa.array(ids).dictionary_encode()})


def read_rows(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


@pytest.mark.parametrize("format", FORMATS)
@given(ids=IDS)
@example(ids=AWKWARD)
def test_any_id_reads_back_with_other_parsers(tmp_path, format, ids):
    path = tmp_path / f"top.{format}"
    write_table(path, [table_of(ids)])
    for row, text in zip(read_rows(path), ids, strict=True):
        may_be_guarded = format in ("csv", "tsv") and text[0] in "=+-@\t\r"
        assert row["user_id"] == row["item_id"]
        assert row["user_id"] == text or (may_be_guarded and row["user_id"] == "'" + text)


@pytest.mark.parametrize("format", FORMATS)
@given(ids=IDS)
@example(ids=AWKWARD)
def test_any_id_reads_back_as_a_log(tmp_path, format, ids):
    if format in ("csv", "tsv"):  # apart from outer spaces and the guard
        ids = [f"<{text}>" if text != text.strip() or text[0] in "=+-@" else text for text in ids]
    path = tmp_path / f"top.{format}"
    write_table(path, [table_of(ids)])
    log = read_log(path)
    assert log["user_id"].tolist() == log["item_id"].tolist() == ids


def test_formulas_are_guarded_and_plain_tokens_and_numbers_are_not(tmp_path):
    formulas = ["=SUM(A1)", "=A1", "+1+1", "-2*3", "@SUM(A1)", "\t=1", "\r=1", "-a|'b'!c", "=1,2"]
    plain = ["-x8Kq_3", "@ann", "@zoë", "+4179", "-1.5", "a=b", "<script>", "“quoted”", "'tis"]
    table = pa.table({"=id": formulas + plain, "score": [-1e30] * 18})
    write_table(tmp_path / "top.csv", [table])
    rows = read_rows(tmp_path / "top.csv")
    assert [row["'=id"] for row in rows] == ["'" + text for text in formulas] + plain
    assert {float(row["score"]) for row in rows} == {-1e30}


def test_csv_has_quotes_only_where_it_needs_them(tmp_path):
    table = pa.table({"title": ["Up", "Up, up", None], "rank": [1, 2, 3]})
    write_table(tmp_path / "top.csv", [table])
    assert (tmp_path / "top.csv").read_bytes() == b'title,rank\nUp,1\n"Up, up",2\n,3\n'


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_json_numbers_are_exact(tmp_path, scores):
    table = pa.table({"score": scores, "id": [2**63 - 1] * len(scores)})
    write_table(tmp_path / "top.jsonl", [table])
    rows = read_rows(tmp_path / "top.jsonl")
    assert [(float(row["score"]), row["id"]) for row in rows] == [(s, 2**63 - 1) for s in scores]


def test_json_has_null_for_what_is_missing_or_not_finite(tmp_path):
    table = pa.table({"id": [None, "null"], "score": [np.nan, np.inf], "filled": [True, None]})
    write_table(tmp_path / "top.jsonl", [table])
    assert read_rows(tmp_path / "top.jsonl") == [
        {"id": None, "score": None, "filled": True},
        {"id": "null", "score": None, "filled": None},
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_blocks_of_any_size_are_written_in_order(tmp_path, format, monkeypatch):
    monkeypatch.setattr(writing, "BATCH_ROWS", 4)
    ids = [f"v,{number}" for number in range(20)]
    table, path = table_of(ids), tmp_path / f"top.{format}"
    blocks = (table[start:stop] for start, stop in [(0, 0), (0, 1), (1, 4), (4, 17), (17, 20)])
    assert write_table(path, blocks) == 20
    assert [row["item_id"] for row in read_rows(path)] == ids


def test_an_empty_table_keeps_its_plain_columns(tmp_path):
    for format in FORMATS:
        assert write_table(tmp_path / f"top.{format}", [table_of(["a"])[:0]]) == 0
    assert pq.read_schema(tmp_path / "top.parquet").types == [pa.string()] * 2
    assert list(pd.read_csv(tmp_path / "top.csv")) == ["user_id", "item_id"]
    assert (tmp_path / "top.jsonl").read_text() == ""


def test_the_suffix_names_the_format():
    assert check_format("Top.CSV") == "csv"
    with pytest.raises(InputError, match=r"top\.xlsx .* \.parquet"):
        check_format("top.xlsx")


@pytest.mark.parametrize("format", FORMATS)
def test_a_full_disk_leaves_the_old_file_and_names_the_cause(tmp_path, format):
    resource = pytest.importorskip("resource")
    path, table = tmp_path / f"top.{format}", pa.table({"rank": np.arange(200_000) ** 2})
    path.write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(InputError, match=rf"Cannot write .*top\.{format}: File too large"):
            write_table(path, [table])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
