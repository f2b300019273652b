import csv
import shutil

import pandas as pd
import pytest

from graphrec_torch import InputError, read_log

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
