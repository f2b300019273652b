import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.exhaustive
NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))


def outputs(path, folder):
    notebook = nbformat.read(path, 4)
    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_runs_without_data_sets_and_draws_a_picture(path, tmp_path, monkeypatch):
    monkeypatch.delenv("GRAPHREC_DATA", raising=False)
    assert any("image/png" in output.get("data", {}) for output in outputs(path, tmp_path))


def test_gradient_descent_finds_parameters_as_good_as_the_papers(data_folder, tmp_path):
    last = outputs(NOTEBOOKS[-1], tmp_path)[-1]["text"]
    before, after = map(float, re.match(r"ml-100k: (\S+) with the defaults, (\S+)", last).groups())
    assert after <= 0.085 < before
