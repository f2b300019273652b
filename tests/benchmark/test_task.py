"""`task=benchmark`. These tests are apart from the others because they need Hydra."""

import json

import pytest

from graphrec_torch.cli.main import main
from tests.cases import needs_gpu


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=needs_gpu)])
def test_the_task_writes_a_table_json_and_a_chart(tmp_path, capsys, device):
    output = tmp_path / "speed.json"
    settings = f"device={device}", "repeats=1", "sample=20", f"output={output}"
    assert not main(["task=benchmark", *settings])
    rows, shown = json.loads(output.read_text())["rows"], capsys.readouterr().out
    paths = [(row["device"].split(": ")[0], row["backend"]) for row in rows]
    devices = dict.fromkeys(["cpu", device])
    assert paths == [(device, backend) for device in devices for backend in ("torch", "auto")]
    for row in rows:
        assert list(row["seconds"]) == ["read", "build", "propagate", "rank", "write"]
        assert row["speedup"]
        assert row["peak_bytes"]
    assert "20 users, a random sample of" in shown
    assert output.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
