import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pytest

from graphrec_torch.errors import InputError
from graphrec_torch.output.parts import write_parts

RUN = {"graph": "abc", "algo": {"beta": 0.5}, "metrics": ("a", "b")}

STALLS_IN_THE_THIRD_PART = f"""
import sys
import pyarrow as pa
from graphrec_torch.output.parts import write_parts

def blocks(number):
    yield pa.table(dict(part=[number] * 2))
    if number == 2:
        print("half way", flush=True)
        sys.stdin.read()

write_parts(sys.argv[1], {RUN}, 4, lambda missing: map(blocks, missing))
"""


class Maker:
    def __init__(self):
        self.made = []

    def __call__(self, missing):
        self.made += missing
        return ([pa.table({"part": [number] * 2})] for number in missing)


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_killed_run_goes_on_to_the_same_folder(tmp_path):
    folder = tmp_path / "killed"
    command = [sys.executable, "-c", STALLS_IN_THE_THIRD_PART, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"half way"
        process.kill()
        process.wait()
    assert pd.read_parquet(folder)["part"].tolist() == [0, 0, 1, 1]
    assert list(folder.glob(".*.tmp")) and not (folder / "_SUCCESS").exists()

    make = Maker()
    assert write_parts(folder, RUN, 4, make) == 2
    assert make.made == [2, 3]
    assert pd.read_parquet(folder)["part"].tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    write_parts(tmp_path / "whole", RUN, 4, Maker())
    assert snapshot(folder) == snapshot(tmp_path / "whole")
    assert (folder / "_SUCCESS").exists()


def test_a_finished_run_makes_nothing_again(tmp_path):
    write_parts(tmp_path, RUN, 2, Maker(), "csv")
    assert write_parts(tmp_path, RUN, 2, None, "csv") == 0


def test_a_folder_that_lost_a_part_is_not_marked_complete(tmp_path):
    write_parts(tmp_path, RUN, 2, Maker())
    (tmp_path / "part-00001.parquet").unlink()
    with pytest.raises(ZeroDivisionError):
        write_parts(tmp_path, RUN, 2, lambda missing: 1 / 0)
    assert not (tmp_path / "_SUCCESS").exists()


@pytest.mark.parametrize(
    ("changes", "file", "message"),
    [
        ({"fingerprint": RUN | {"graph": "xyz"}}, None, "graph was abc, now xyz"),
        ({"fingerprint": RUN | {"algo": {"beta": 1}}}, None, "algo.beta was 0.5, now 1"),
        ({"fingerprint": RUN | {"k": None}}, None, "k was unset, now None"),
        ({"count": 3}, None, "parts was 2, now 3"),
        ({"format": "csv"}, None, "format was parquet, now csv"),
        ({}, "notes.txt", "holds notes.txt"),
        ({}, "part-00002.parquet", "holds part-00002"),
        ({}, "_manifest.json", "damaged"),
    ],
)
def test_another_runs_folder_is_refused_and_left_alone(tmp_path, changes, file, message):
    call = {"folder": tmp_path, "fingerprint": RUN, "count": 2, "make": Maker()}
    write_parts(**call)
    (tmp_path / (file or ".part.0123456789abcdef.tmp")).write_text("mine")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match=message):
        write_parts(**call | changes)
    assert snapshot(tmp_path) == before


def test_parts_without_a_manifest_are_not_trusted(tmp_path):
    (tmp_path / "part-00000.parquet").touch()
    with pytest.raises(InputError, match="no part of this run"):
        write_parts(tmp_path, RUN, 2, Maker())


@pytest.mark.parametrize("format", ["parquet", "csv", "jsonl"])
def test_a_part_that_was_cut_short_is_made_again(tmp_path, format):
    write_parts(tmp_path, RUN, 4, Maker(), format)
    whole = snapshot(tmp_path)
    (tmp_path / f"part-00001.{format}").write_bytes(b"")
    (tmp_path / f"part-00003.{format}").write_bytes(whole[f"part-00003.{format}"][:-2])
    write_parts(tmp_path, RUN, 4, make := Maker(), format)
    assert make.made == [1, 3]
    assert all(snapshot(tmp_path)[name] == whole[name] for name in whole if "part" in name)
    assert write_parts(tmp_path, RUN, 4, None, format) == 0


def test_hidden_files_are_left_alone_and_block_nothing(tmp_path):
    (tmp_path / ".DS_Store").write_text("mine")
    assert write_parts(tmp_path, RUN, 2, Maker()) == 2
    assert write_parts(tmp_path, RUN, 2, None) == 0
    assert (tmp_path / ".DS_Store").read_text() == "mine"
