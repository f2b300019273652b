"""What only a real process can show."""

import signal
import sys
import time

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from tests.cli.shell import refusal, rows, start, succeed

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and pipes")
SLOWLY = ("output=top/", "part_size=1")  # 400 parts, each synced to the disk


def stop_half_way(folder, number):
    def heed_ctrl_c():  # a shell's background jobs ignore it
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with start(*SLOWLY, preexec_fn=heed_ctrl_c) as process:
        while not (folder / "top" / "part-00002.parquet").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.002)
        process.send_signal(number)
        errors = process.communicate()[1]
    assert not (folder / "top" / "_SUCCESS").exists()
    return process.returncode, errors


def test_a_killed_run_resumes_to_the_same_rows_and_refuses_other_settings(folder):
    stop_half_way(folder, signal.SIGKILL)
    first = folder / "top" / "part-00000.parquet"
    written = first.stat().st_mtime_ns
    assert "k was 10, now 5" in refusal(*SLOWLY, "k=5")
    assert "Resumed" in succeed(*SLOWLY)
    assert first.stat().st_mtime_ns == written
    assert_frame_equal(pd.read_parquet("top"), rows())


def test_ctrl_c_ends_without_a_traceback_or_a_half_written_file(folder):
    status, errors = stop_half_way(folder, signal.SIGINT)
    assert (status, errors.splitlines()[-1]) == (130, "Interrupted.")
    assert "Traceback" not in errors
    assert not list(folder.glob("top/.*"))


def test_a_cluster_gives_the_same_rows_and_a_closed_pipe_loses_nothing(folder):
    pytest.importorskip("distributed")
    expected = rows("device=cpu")
    with start("device=cpu", "cluster=local", "cluster.workers=1", "output=top.parquet") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)
    assert_frame_equal(pd.read_parquet("top.parquet"), expected)
    assert {file.name for file in folder.iterdir()} == {"rows.parquet", "top.parquet"}
