"""The page on extending, followed outside the checkout with nothing of ours but a built wheel."""

import os
import subprocess
import sys

import pytest

from tests.test_docs import BLOCK, ROOT

pytestmark = pytest.mark.exhaustive


def test_an_outside_method_runs_from_the_wheel(tmp_path):
    wheels, site, folder = (tmp_path / name for name in ("wheels", "site", "mine"))
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", wheels]
    subprocess.run(build, cwd=ROOT, check=True)
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index"]
    subprocess.run([*install, "--target", site, *wheels.iterdir()], check=True)

    page = (ROOT / "docs" / "extending.md").read_text("utf-8")
    blocks = BLOCK.findall(page.partition("## An edge set")[0])
    where = f"import graphrec_torch; assert graphrec_torch.__file__.startswith({str(site)!r})"
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"  # noqa: PTH120
    folder.mkdir()
    for language, code in [("python", where), *blocks]:
        command = [sys.executable, "-c", code] if language == "python" else ["bash", "-ec", code]
        environment = os.environ | {"PYTHONPATH": str(site), "PATH": path}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, code + done.stderr
    assert "EASE(penalty=" in done.stdout
    assert len((folder / "top.csv").read_text().splitlines()) > 1000
