import bz2
import csv
import gzip
import json
import lzma
import uuid
import zipfile
from datetime import UTC, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphrec_torch.data.log import read_log
from graphrec_torch.data.reading.sources import MAX_LINE_BYTES
from graphrec_torch.errors import InputError
from graphrec_torch.output.tables import NULL_WORDS
from tests.data.logs import rows, saved

CLEAN = "user_id,item_id\nann,v1\nann,v2\nbob,v1\n"
PAIRS = [("ann", "v1"), ("ann", "v2"), ("bob", "v1")]
JSON_LINES = "".join(json.dumps({"userId": u, "itemId": i}) + "\n" for u, i in PAIRS)
TRICKY_IDS = ["007", "7", "NA", "null", "nan", "None", "1e3", "1000", "'=A1", "東京", "2011-03-04"]
TRICKY_IDS += ["1234567890123456789", "1234567890123456788", "Ann", "ann"]

SAME_LOG = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "runs of spaces": CLEAN.replace(",", "   "),
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark, no header": "\ufeffann,v1\nann,v2\nbob,v1",
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n\n" + CLEAN.replace("v2\n", "v2\n\n  \n,\n , \n,,,\n") + "\n\n",
    "many blank rows": CLEAN.replace("item_id\n", "item_id\n" + ",\n" * 300),
    "title": "Clicks by user and item\n\n" + CLEAN,
    "export details": "Clicks,\nExported:,2024-01-05\n,\n" + CLEAN,
    "title, no header": "Click report,\n,\nann,v1\nann,v2\nbob,v1\n",
    "comments, no header": "# Directed graph\n# From\tTo\nann\tv1\nann\tv2\nbob\tv1\n",
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces around cells": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quotes": '"user_id","item_id"\n"ann","v1"\n"ann","v2"\n"bob","v1"\n',
    "spaces around quotes": '"user_id", "item_id"\n"ann", "v1"\n "ann" , "v2"\n"bob", "v1" \n',
    "camel case": CLEAN.replace("user_id,item_id", "userId,movieId"),
    "words": CLEAN.replace("user_id,item_id", "User ID,VIDEO"),
    "recbole": CLEAN.replace("user_id,item_id", "user_id:token,item_id:token"),
    "other columns": ",video,user_name,user\n0,v1,A,ann\n1,v2,A,ann\n2,v1,B,bob\n",
    "separator after rows": "user_id,item_id\nann,v1,\nann,v2,\nbob,v1,\n",
    "separator after header": CLEAN.replace("item_id", "item_id,"),
    "joined files": CLEAN.replace("bob", "user_id,item_id\nbob"),
    "adjacency lists": "ann v1 v2 \r\n\r\nbob  v1\r\n",
    "json lines": JSON_LINES,
    "untidy json lines": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
}


@pytest.mark.parametrize("text", SAME_LOG.values(), ids=SAME_LOG)
def test_a_variant_gives_the_clean_files_rows(tmp_path, text):
    assert rows(read_log(saved(tmp_path, text, "log.txt"))) == PAIRS


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("packing", ["", ".gz", ".bz2", ".xz", ".ZIP"])
def test_compressed_files_give_the_same_rows(tmp_path, kind, packing):
    parquet = pd.DataFrame(PAIRS, columns=["user", "item"]).to_parquet()
    data = {"csv": CLEAN.encode(), "jsonl": JSON_LINES.encode(), "parquet": parquet}[kind]
    compress = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}.get(
        packing, bytes
    )
    path = saved(tmp_path, compress(data), f"log.{kind}{packing}")
    if packing == ".ZIP":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"export/log.{kind}", data)
            archive.writestr(f"__MACOSX/export/._log.{kind}", b"\0\5")
    assert rows(read_log(path)) == PAIRS


@pytest.mark.parametrize("pattern", ["", "*", "part-*.csv"])
def test_parts_are_one_log_whatever_their_folder_is_called(tmp_path, pattern):
    folder = tmp_path / "clics, été [a=1]"
    saved(folder, "user,item\nann,v1\nann,v2\n", "part-0.csv")
    saved(folder, "user,item\n", "part-1.csv")
    saved(folder, "item;user\nv1;bob\n", "part-2.csv")
    saved(folder, "done", "_SUCCESS")
    saved(folder, b"\xff", ".part-0.csv.crc")
    assert rows(read_log(folder / pattern)) == PAIRS


def test_parts_with_other_columns_are_refused(tmp_path):
    saved(tmp_path, CLEAN, "a.csv")
    saved(tmp_path, "user,item,query\nann,v1,jazz\n", "b.csv")
    with pytest.raises(InputError, match=r"b\.csv has other columns .* than .*a\.csv"):
        read_log(tmp_path)


def test_a_fault_is_placed_in_its_own_part(tmp_path):
    saved(tmp_path, CLEAN, "a.csv")
    saved(tmp_path, "user,item\nann,v1\n1e+18,v2\n", "b.csv")
    with pytest.raises(InputError, match=r"b\.csv, line 3, column user:"):
        read_log(tmp_path)


def round_trip(folder, kind, ids):
    frame = pd.DataFrame({"user_id": ids, "item_id": ids[::-1]})
    path = folder / f"log.{kind}"
    if kind == "parquet":
        frame.to_parquet(path)
    elif kind == "jsonl":
        lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in frame.to_dict("records"))
        path.write_bytes("".join(lines).encode())
    else:
        quoting = csv.QUOTE_ALL if set(ids) & set(NULL_WORDS) else csv.QUOTE_MINIMAL
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter="\t" if kind == "tsv" else ",", quoting=quoting)
            writer.writerows([frame.columns, *frame.to_numpy()])
    return rows(read_log(path))


@pytest.mark.parametrize("kind", ["csv", "parquet", "jsonl"])
def test_ids_that_look_like_something_else_stay_as_written(tmp_path, kind):
    expected = list(zip(TRICKY_IDS, TRICKY_IDS[::-1], strict=True))
    assert round_trip(tmp_path, kind, TRICKY_IDS) == expected


awkward_text = st.text(st.characters(codec="utf-8") | st.sampled_from('",;|\t\r\n :'), min_size=1)


@pytest.mark.parametrize("kind", ["csv", "tsv", "parquet", "jsonl"])
@given(ids=st.lists(awkward_text.filter(str.strip), min_size=1, max_size=6))
def test_any_id_survives_apart_from_outer_spaces_in_csv(tmp_path_factory, kind, ids):
    kept = [id_.strip() for id_ in ids] if kind.endswith("sv") else ids
    found = round_trip(tmp_path_factory.mktemp("ids"), kind, ids)
    assert found == list(zip(kept, kept[::-1], strict=True))


def test_text_ids_are_held_by_arrow(tmp_path):
    log = read_log(saved(tmp_path, CLEAN))
    assert [dtype.storage for dtype in log.dtypes] == ["pyarrow", "pyarrow"]


def test_json_numbers_are_exact_and_may_mix_with_text(tmp_path):
    ids = ["1234567890123456789", "98765432109876543210", "1e3", '"007"', "7"]
    text = "".join(f'{{"user": {id_}, "item": 1234567890123456789}}\n' for id_ in ids)
    log = read_log(saved(tmp_path, text, "log.jsonl"))
    assert rows(log) == [(id_.strip('"'), "1234567890123456789") for id_ in ids]


def test_a_json_key_that_first_appears_late_is_read(tmp_path):
    text = '{"user": "a", "item": 1}\n' * 500 + '{"user": "b", "query": "2011-03-04"}\n'
    assert rows(read_log(saved(tmp_path, text, "log.jsonl")))[-1] == ("b", None, "2011-03-04")


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        (pa.array([2**63 - 1, None]), [2**63 - 1, None]),
        (pa.array([2**64 - 1, None], pa.uint64()), [2**64 - 1, None]),
        (pa.array([7.0, float("nan")]), [7, None]),
        (pa.array([Decimal(7), None], pa.decimal128(38, 0)), [7, None]),
        (pa.array(["v1", ""]).dictionary_encode(), ["v1", None]),
        (pa.array([b"v1", None]), ["v1", None]),
    ],
)
def test_parquet_ids_stay_exact_beside_missing_ones(tmp_path, items, expected):
    pq.write_table(pa.table({"user": [1, 2], "item": items}), tmp_path / "log.parquet")
    found = rows(read_log(tmp_path / "log.parquet"))
    assert [(int(user), str(item)) for user, item in found] == [
        (user, str(item)) for user, item in enumerate(expected, 1)
    ]


def test_parquet_uuids_become_their_usual_text(tmp_path):
    if not hasattr(pa, "uuid"):
        pytest.skip("this pyarrow has no UUID type")
    users = pa.array([uuid.UUID(int=5).bytes], pa.uuid())
    pq.write_table(pa.table({"user": users, "item": [1]}), tmp_path / "log.parquet")
    assert rows(read_log(tmp_path / "log.parquet")) == [(str(uuid.UUID(int=5)), 1)]


@pytest.mark.parametrize(("items", "cause"), [([1e18], "rounded id"), ([[1, 2]], "holds list")])
def test_parquet_cells_that_are_no_ids_are_refused(tmp_path, items, cause):
    pq.write_table(pa.table({"user": [1], "item": items}), tmp_path / "log.parquet")
    with pytest.raises(InputError, match=f"row 1, column item: .*{cause}"):
        read_log(tmp_path / "log.parquet")


def test_quotes_in_a_tab_separated_dump_are_text(tmp_path):
    queries = ['"blue note" records', '"jazz', '12" vinyl', '"live"']
    text = "user\titem\tquery\n" + "".join(f"ann\tv1\t{query}\n" for query in queries)
    assert read_log(saved(tmp_path, text))["query"].tolist() == queries


def test_line_breaks_in_cells_survive_across_arrows_blocks(tmp_path):
    count = MAX_LINE_BYTES // 100
    query = "a\n" * 60 + "z"
    log = read_log(saved(tmp_path, "user,item,query\n" + f'ann,v1,"{query}"\n' * count))
    assert log["query"].value_counts().to_dict() == {query: count}


def test_a_user_alone_on_an_adjacency_line_has_a_missing_item(tmp_path):
    log = read_log(saved(tmp_path, "0 5 6\n1\n2 5\n"))
    assert rows(log) == [("0", "5"), ("0", "6"), ("1", None), ("2", "5")]


def test_adjacency_lists_of_equal_length_must_be_named(tmp_path):
    path = saved(tmp_path, "0 5 6\n1 5 7\n")
    with pytest.raises(InputError, match=r"no header(?!.*adjacency)"):
        read_log(path)
    log = read_log(path, format="adjacency")
    assert rows(log) == [("0", "5"), ("0", "6"), ("1", "5"), ("1", "7")]


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
@pytest.mark.parametrize("plain_rows", [0, 5000])
def test_text_that_is_not_utf8_needs_its_encoding(tmp_path, encoding, plain_rows):
    text = "user,item\n" + "ann,v1\n" * plain_rows + "Zoë,v1\n"
    path = saved(tmp_path, text.encode(encoding))
    with pytest.raises(InputError, match=r"log\.csv is not utf-8 .*data\.encoding"):
        read_log(path)
    assert rows(read_log(path, encoding=encoding))[-1] == ("Zoë", "v1")


LONG = "user,item\n" + "ann,v1\n" * 300
FAULTS = {
    "too many cells": (LONG + "bob,v1,v2\n", "line 302, after column item: too many cells"),
    "too many in the first row": ("user,item\na,b,c\n", "line 2, after column item: too many"),
    "too few cells": (LONG + "bob\n", "line 302, column item: too few cells"),
    "a cell under no name": ("user,item\n" + "a,1,\n" * 300 + "b,1,2\n", "line 302, after"),
    "no user": ('Title\n\nuser,item\na,"v\n1"\n\n,\n 1e+18,v2\n', "line 8, column user: .*rounded"),
    "below an unused cell": ("user,item,note\na,v1,\n,,x\n1e+18,v1,\n", "line 4, column user"),
    "unclosed quote": (LONG + 'bob,"v1\ncy,v2\n', 'line 302: a cell starts with "'),
    "header below data": ("ann,v1\nuser,item\nbob,v2\n", "line 1: looks like data"),
    "spaced table, short row": (
        "".join(f"{user} 50 3 881250949\n" for user in range(20)) + "20 50 3\n",
        "line 21, column 3: too few",
    ),
    "spaced table, free text": ("a v1 live jazz\nb v2 rock\n", "has no header"),
    "json cut short": (JSON_LINES + '{"userId": "a", "it', "line 4: not a whole JSON object"),
    "json with a rounded id": ("\n" + JSON_LINES + '{"userId": 1e+18}', "line 5, column userId"),
    "json list": ('{"user": "a", "item": [1]}', "line 1, column item: .* neither text"),
    "empty": ("", "is empty"),
    "blank": ("\n \n", "is empty"),
    "header alone": ("user,item", "has a header but no rows"),
    "long first line": ("x" * (MAX_LINE_BYTES + 1), "line 1: longer than the limit of 4 MiB"),
    "long later line": (LONG + "a," + "x" * MAX_LINE_BYTES, "line 302: longer than the limit"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_file_is_refused_with_the_place_and_the_cause(tmp_path, fault):
    text, message = FAULTS[fault]
    with pytest.raises(InputError, match=rf"log\.csv.* {message}"):
        read_log(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("log.csv.gz", gzip.compress(LONG.encode())[:-12]),
        ("log.csv.xz", lzma.compress(LONG.encode())[:-12]),
        ("log.xlsx", b"PK\3\4 cut short"),
        ("log.zip", b"PK\3\4 cut short"),
        ("log.parquet", pd.DataFrame(PAIRS, columns=["user", "item"]).to_parquet()[:-20]),
    ],
    ids=["gz", "xz", "xlsx", "zip", "parquet"],
)
def test_a_file_that_is_cut_short_is_refused(tmp_path, name, content):
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        read_log(saved(tmp_path, content, name))


def test_a_path_with_nothing_behind_it_says_which_way(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_log(tmp_path / "log.csv")
    with pytest.raises(InputError, match="holds no files"):
        read_log(tmp_path)


@given(st.text('ui1,;\t"\n\r :{}', max_size=30), st.sampled_from(["", "user,item\n"]))
def test_any_text_is_read_or_refused_in_one_line(tmp_path_factory, text, header):
    try:
        log = read_log(saved(tmp_path_factory.mktemp("any"), header + text))
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert len(log) > 0


NESTED = [{"user": user, "about": {"shop": {"sku": item}, "n": 1}} for user, item in PAIRS]


@pytest.mark.parametrize("kind", ["jsonl", "mixed.jsonl", "json", "parquet", "feather"])
def test_a_nested_field_is_a_column_with_a_dotted_name(tmp_path, kind):
    path = tmp_path / f"log.{kind}"
    if kind == "json":
        path.write_text(json.dumps(NESTED, indent=2))
    elif kind.endswith("jsonl"):
        records = [
            NESTED[0] | {"n": "a" if "mixed" in kind else 1},
            NESTED[1] | {"n": 2},
            NESTED[2],
        ]
        path.write_text("\n".join(map(json.dumps, records)))
    else:
        frame = pl.DataFrame(NESTED).cast({"user": pl.Categorical})
        (frame.write_parquet if kind == "parquet" else frame.write_ipc)(path)
    assert rows(read_log(path, item="about.shop.sku")) == PAIRS


def test_a_json_array_may_be_one_long_line_and_keeps_its_numbers(tmp_path):
    records = [{"user": 2**64 + 1, "item": "a", "note": "x" * MAX_LINE_BYTES}]
    assert rows(read_log(saved(tmp_path, json.dumps(records)))) == [(str(2**64 + 1), "a")]
    with pytest.raises(InputError, match="line 2: not a whole JSON object"):
        read_log(saved(tmp_path, '[{"user": 1, "item": 2},\n{"user": 1, "it'))


def test_a_column_that_a_json_part_omits_is_empty(tmp_path):
    saved(tmp_path, '{"user": "a", "item": "x"}', "part-0.json")
    saved(tmp_path, '{"user": "b", "query": "jazz"}', "part-1.json")
    saved(tmp_path, '{"user": "c", "item": "y", "query": "rock"}', "part-2.json")
    assert rows(read_log(tmp_path)) == [("a", "x", None), ("b", None, "jazz"), ("c", "y", "rock")]
    saved(tmp_path, '{"item": "x", "title": "So What"}', "titles.json")
    with pytest.raises(InputError, match=r"titles\.json"):
        read_log(tmp_path)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_sparks_quotes_need_the_option_that_the_message_names(tmp_path, separator):
    cells = ["query", r'"24\" monitor"', r'"\"a\\b\""', r"c\d", r'"e\\"']
    lines = [["user", "item", cells[0]], *(["ann", "v1", cell] for cell in cells[1:])]
    path = saved(tmp_path, "\n".join(map(separator.join, lines)))
    with pytest.raises(InputError, match=r"line 2: .*data\.escape=backslash"):
        read_log(path)
    queries = read_log(path, escape="backslash")["query"].tolist()
    assert queries == ['24" monitor', '"a\\b"', "c\\d", "e\\"]


def test_a_workbook_is_read_like_its_text(tmp_path):
    book = openpyxl.Workbook()
    day = datetime(2011, 3, 14, 15, 30, tzinfo=UTC)
    for row in (["Clicks"], [], ["User", "Item", "Date"], ["007", 501], [7, None]):
        book.active.append([*row, day.replace(tzinfo=None)] if len(row) == 2 else row)
    book.create_sheet("Notes").append(["Not a log"])
    book.save(tmp_path / "log.xlsx")
    with pytest.warns(UserWarning, match="not Notes"):
        assert rows(read_log(tmp_path / "log.xlsx")) == [("007", "501", day), ("7", None, day)]


@pytest.mark.parametrize("form", ["{}\n{}", "[{},{}]"])
def test_json_booleans_can_be_the_kinds_of_event(tmp_path, form):
    records = ({"user": "a", "item": item, "clicked": item == "x"} for item in "xy")
    path = saved(tmp_path, form.format(*map(json.dumps, records)))
    assert read_log(path, event="clicked", events=["true"])["item_id"].tolist() == ["x"]
