import csv
import lzma
import pickle
import random
import shutil
from pathlib import Path

import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pytest

from graphrec_torch import Graph, InputError, read_log
from graphrec_torch.data.edge_tables import read_edges
from graphrec_torch.data.reading.sources import find_sources
from graphrec_torch.output.files import check_output
from tests.data.logs import rows, saved

MARKERS = {
    "Delta Lake": "_delta_log/00000000000000000000.json",
    "Hudi": ".hoodie/hoodie.properties",
    "Iceberg": "metadata/v1.metadata.json",
    "Paimon": "snapshot/snapshot-1",
}


@pytest.mark.parametrize("kind", MARKERS)
def test_a_table_that_keeps_deleted_rows_is_refused_however_it_is_reached(tmp_path, kind):
    table = tmp_path / "lake" / "clicks"
    part = table / "data" / "part-0.parquet"
    part.parent.mkdir(parents=True)
    pd.DataFrame({"user_id": ["erased"], "item_id": ["a"]}).to_parquet(part)
    assert len(read_log(table)) == 1
    (table / MARKERS[kind]).parent.mkdir()
    (table / MARKERS[kind]).write_text("{}")
    archive = shutil.make_archive(tmp_path / "clicks", "zip", table.parent)
    for path in (table, table.parent, part.parent, table / "*" / "*.parquet", archive):
        with pytest.raises(InputError, match=f"{kind} table.*Export its current rows"):
            read_log(path)
    assert len(read_log(part)) == 1


def test_a_long_cell_is_read_and_pythons_own_limit_stays(tmp_path):
    before = csv.field_size_limit(1000)
    try:
        (tmp_path / "log.csv").write_text(f"user_id,item_id\n1,{'a' * 200_000}\n")
        assert len(read_log(tmp_path / "log.csv")["item_id"][0]) == 200_000
        assert csv.field_size_limit() == 1000
    finally:
        csv.field_size_limit(before)


CLEAN = "user,item\nann,v1\nbob,v2\n"
PAIRS = [("ann", "v1"), ("bob", "v2")]


@pytest.fixture
def memory():
    """The URI of an empty folder in this process's memory."""
    yield "memory://logs"
    fsspec.filesystem("memory").rm("/logs", recursive=True)


def uploaded(uri, content):
    fsspec.filesystem("memory").pipe(uri, content.encode() if isinstance(content, str) else content)
    return uri


def test_notes_beside_the_parts_are_left_out(tmp_path):
    folder = saved(tmp_path, CLEAN, "shop/log.csv").parent
    for name in ("README", "readme.txt", "LICENSE", "notes.md", "desktop.ini", "Thumbs.db"):
        saved(folder, "About\n\nuser_id | item_id | rating\n\nThat is all.\n", name)
    archive = shutil.make_archive(tmp_path / "shop", "zip", tmp_path, "shop")
    assert rows(read_log(folder)) == rows(read_log(archive)) == PAIRS


def test_linked_folders_are_read_and_no_file_twice(tmp_path):
    log = saved(tmp_path, "user,item\nann,v1\n", "log/query=jazz/a.csv").parents[1]
    saved(tmp_path, "user,item\nbob,v2\n", "elsewhere/b.csv")
    (log / "query=rock").symlink_to(tmp_path / "elsewhere")
    (log / "latest").symlink_to(log / "query=jazz")
    (log / "up").symlink_to(tmp_path)
    (log / "broken").symlink_to(tmp_path / "gone")
    assert rows(read_log(log)) == [("ann", "v1", "jazz"), ("bob", "v2", "rock")]


@pytest.mark.parametrize("format", ["parquet", "csv", "feather"])
def test_hive_folders_give_the_columns_that_they_took(tmp_path, format):
    log = {"user": ["a", "b", "c"], "item": ["007", "7", "7"], "query": ["a/b =é", "x", None]}
    table, folder = pa.table(log), tmp_path / "log"
    layout = {"partitioning": ["item", "query"], "partitioning_flavor": "hive"}
    pyarrow.dataset.write_dataset(table, folder, format=format, **layout)
    archive = shutil.make_archive(folder, "zip", folder)
    for path in (folder, folder / "*" / "*" / "*", archive):
        assert sorted(rows(read_log(path))) == list(zip(*log.values(), strict=True))
    assert rows(read_log(folder / "item=007")) == [("a", "007", "a/b =é")]


def test_a_folders_name_is_no_end_of_an_edge(tmp_path):
    saved(tmp_path, "source,target\nann,bob\n", "day=1/part.csv")
    assert rows(read_edges(tmp_path)) == [("ann", "bob")]


def test_the_same_bytes_in_another_partition_are_new_rows(tmp_path):
    first, second = (saved(tmp_path, "user\nann\n", f"item={n}/part.csv") for n in (1, 2))
    origin = Graph.from_log(read_log(first)).origin.hashed()
    assert origin.added_as(*find_sources(first))
    assert not origin.added_as(*find_sources(second))


def test_a_file_uri_is_its_path(tmp_path):
    path = saved(tmp_path, CLEAN, "my logs/log.csv")
    assert rows(read_log(path.as_uri())) == rows(read_log(f"{path.parent.as_uri()}/*")) == PAIRS
    with pytest.raises(InputError, match="would overwrite"):
        check_output(path, [path.as_uri()])


def test_a_uri_may_be_a_file_a_folder_or_a_pattern(memory, tmp_path):
    parquet = pd.DataFrame({"user": ["bob"]}).to_parquet()
    uploaded(f"{memory}/item=v1/a.csv.xz", lzma.compress(b"user\nann\n"))
    uploaded(f"{memory}/item=v2/b.parquet", parquet)
    uploaded(f"{memory}/_SUCCESS", "done")
    assert rows(read_log(memory)) == rows(read_log(f"{memory}/item=*")) == PAIRS
    archive = shutil.make_archive(
        tmp_path / "log", "zip", saved(tmp_path, CLEAN, "in/a.csv").parent
    )
    assert rows(read_log(uploaded(f"{memory}/log.zip", Path(archive).read_bytes()))) == PAIRS
    with pytest.raises(InputError, match="does not exist"):
        read_log(f"{memory}/other.csv")
    uploaded(f"{memory}/{MARKERS['Delta Lake']}", "{}")
    for path in (memory, f"{memory}/item=v2"):
        with pytest.raises(InputError, match="Delta Lake"):
            read_log(path)


def test_a_file_behind_a_uri_is_known_again_unless_it_changed(memory, tmp_path):
    graph = Graph.from_log(read_log(uploaded(f"{memory}/log.csv", CLEAN)))
    assert graph.origin.hashed().added_as(*find_sources(saved(tmp_path, CLEAN)))
    uploaded(f"{memory}/log.csv", CLEAN.replace("ann", "eve"))
    assert not graph.origin.hashed().files


BINARY = {
    "log.pkl": pickle.dumps(pd.DataFrame(PAIRS)),
    "log.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + random.Random(0).randbytes(500),
    "log.csv": lzma.compress(CLEAN.encode()),
    "log.db": b"SQLite format 3" + bytes(4000),
}


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("name", BINARY)
def test_another_binary_file_gets_no_advice_on_encodings(tmp_path, name, encoding):
    with pytest.raises(InputError, match="not a format that is read"):
        read_log(saved(tmp_path, BINARY[name], name), encoding=encoding)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "shift_jis"])
def test_text_without_a_byte_order_mark_is_not_binary(tmp_path, encoding):
    path = saved(tmp_path, f"{CLEAN}東京,v3\n".encode(encoding))
    with pytest.raises(InputError, match=r"data\.encoding"):
        read_log(path)
    assert rows(read_log(path, encoding=encoding))[-1] == ("東京", "v3")
