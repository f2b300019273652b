import pytest

from graphrec_torch import read_log


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def clicks(folder):
    """A small log, which is also clicks.csv in the working folder."""
    from tests.cli.shell import CLICKS  # here, so that this file loads without Hydra

    (folder / "clicks.csv").write_text(CLICKS)
    return read_log("clicks.csv")
