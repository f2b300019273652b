"""benchmarks/gpu.py, above all when things go wrong."""

import json
import os
from types import SimpleNamespace

import pytest

from tests.cases import needs_gpu

MISHAPS = """
import os, threading

def pid(): return {"pid": os.getpid()}
def fail(): raise MemoryError("too large")
def die(): os._exit(9)
def hang(): threading.Event().wait()

def spoil():
    import torch
    def synchronize(): raise RuntimeError("an illegal memory access")
    torch.cuda.is_initialized, torch.cuda.synchronize = lambda: True, synchronize
    synchronize()
"""


def test_a_worker_is_replaced_only_when_it_is_ruined(script, tmp_path, monkeypatch):
    (tmp_path / "mishaps.py").write_text(MISHAPS)
    monkeypatch.syspath_prepend(tmp_path)
    worker = script("worker").Worker()
    try:
        pids = [worker.call(300, "mishaps.pid")["pid"]]
        for mishap, seconds, error in [
            ("fail", 300, "too large"),
            ("spoil", 300, "illegal memory access"),
            ("die", 300, "died, code 9"),
            ("hang", 0.1, "stopped after"),
        ]:
            assert error in worker.call(seconds, f"mishaps.{mishap}")["error"]
            pids.append(worker.call(300, "mishaps.pid")["pid"])
    finally:
        worker.close()
    assert [pids.index(pid) for pid in pids] == [0, 0, 2, 3, 4]
    assert os.getpid() not in pids


@pytest.fixture
def simulate(script, tmp_path, monkeypatch):
    """Run the script on a made-up clock and worker. The quickest stock form is broken."""
    gpu, output, clock = script("gpu"), tmp_path / "gpu.json", SimpleNamespace(now=0, saved=[])
    speeds = {gpu.OURS: 2, "broken": 1, "good": 6, "slow": 9, "hanging": None}

    def call(seconds, function, job=None, options=None, program=None, *_):
        clock.saved.append(len(json.loads(output.read_text())["rows"]))
        clock.now += seconds if program == "hanging" else min(1, seconds)
        if program == "hanging":
            return {"error": "stopped", "hung": True}
        if job == "gowalla:W" or (program == "broken" and function != "gpu_rows.estimate"):
            return {"error": "failed"}
        if program:
            return {"seconds": speeds[program], "sampled": None, "estimate": {}}
        return {"graph": "a graph", "programs": dict.fromkeys(speeds, ("",))}

    def run(*arguments):
        code = gpu.main([*arguments, "--output", str(output), "--tests"])
        return code, json.loads(output.read_text())["rows"], clock

    monkeypatch.setattr(gpu, "Worker", lambda: SimpleNamespace(call=call, close=lambda: None))
    monkeypatch.setattr(gpu, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return run


def test_failed_rows_do_not_stop_the_rest(simulate):
    code, rows, _ = simulate("gowalla:W", "b:W", "c:W")
    ratios = [(row["job"], row["program"], row["ratio"]) for row in rows if "ratio" in row]
    assert ratios == [(job, "good", 3) for job in ("check-ins:W", "b:W", "c:W") for _ in range(2)]
    assert sum(row.get("hung", False) for row in rows) == 2
    assert code == 0


def test_each_row_is_saved_at_once_and_the_budget_holds(simulate):
    _, rows, clock = simulate("a:W", "b:W", "--budget", "30")
    assert clock.now == 30
    assert clock.saved[1:] == list(range(len(clock.saved) - 1))
    assert (rows[-1]["job"], rows[-1]["error"]) == ("b:W", "not run: the time was up")


@needs_gpu
def test_it_runs_from_end_to_end(script, tmp_path):
    marked = "import pytest\n@pytest.mark.cuda\ndef test_it(): assert {}\ndef test_cpu(): assert 0"
    (tests := tmp_path / "suite").mkdir()
    (tests / "test_right.py").write_text(marked.format(True))
    (tests / "test_wrong.py").write_text(marked.format(False))
    (tests / "test_lacking.py").write_text("import a_package_that_is_not_installed")
    output = tmp_path / "gpu.json"
    options = "--repeats", "1", "--patience", "300", "--tests", str(tests), "--output", str(output)
    assert script("gpu").main(["check-ins*0.001:W", *options]) == 1
    report = json.loads(output.read_text())
    assert report["tests"]["counts"] == {"passed": 1, "failed": 1, "skipped": 1}
    timed = [row for row in report["rows"] if "disagreement" in row]
    assert [(row["step"], row["program"] == "graphrec-torch", "ratio" in row) for row in timed] == [
        ("device", True, False),
        ("dataframe", True, False),
        ("device", False, True),
        ("dataframe", False, True),
    ]
