import os
import stat

import pytest

from graphrec_torch.errors import InputError
from graphrec_torch.output.files import atomic, check_output

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "top.csv"
    path.write_text("old")
    return path


def test_the_old_file_stays_until_the_new_one_is_complete(old):
    with atomic(old) as temporary:
        temporary.write_text("new")
        assert old.read_text() == "old"
    assert old.read_text() == "new"
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, ZeroDivisionError, ConnectionError])
def test_a_failure_leaves_only_the_old_file(old, failure):
    with pytest.raises(failure), atomic(old) as temporary:
        temporary.write_text("half")
        raise failure
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


@posix_only
def test_permissions_are_the_usual_ones_or_those_of_the_old_file(old):
    usual, new = old.stat().st_mode, old.with_name("n" * 250)
    old.chmod(0o600)
    for path in old, new:
        with atomic(path):
            pass
    assert (stat.S_IMODE(old.stat().st_mode), new.stat().st_mode) == (0o600, usual)


@posix_only
def test_a_link_is_written_through(old):
    link = old.with_name("latest.csv")
    link.symlink_to(old)
    with atomic(link) as temporary:
        temporary.write_text("new")
    assert link.is_symlink() and old.read_text() == "new"


@posix_only
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    with pytest.raises(InputError, match="pipe"), atomic(tmp_path / "pipe.csv"):
        pass


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs" / "out").mkdir(parents=True)
    (tmp_path / "logs" / "a[1].csv").touch()


@pytest.mark.parametrize(
    ("output", "inputs", "folder", "message"),
    [
        ("absent/top.csv", [], False, "no folder"),
        ("logs", [], False, "is a folder"),
        ("logs/a[1].csv", [], True, "must be a folder"),
        ("logs/out/../a[1].csv", ["logs/a[1].csv"], False, "input"),
        ("logs/out/top.csv", ["logs"], False, "input"),
        ("logs/top.csv", ["logs/*.csv"], False, "input"),
        ("logs/top.csv", ["logs/**/*.csv"], False, "input"),
        ("logs/out/top.csv", ["logs/**/*.csv"], False, "input"),
        ("logs", ["logs/a[1].csv"], True, "input"),
    ],
)
def test_a_bad_output_is_refused(logs, output, inputs, folder, message):
    with pytest.raises(InputError, match=message):
        check_output(output, inputs, folder=folder)


@pytest.mark.parametrize("output", ["logs/top.parquet", "logs/out/top.csv", "top.csv"])
def test_an_output_beside_the_inputs_passes_and_is_not_created(logs, tmp_path, output):
    check_output(output, ["logs/*.csv", "logs/a[1].csv"])
    assert not (tmp_path / output).exists()


def test_a_read_only_folder_is_refused(tmp_path, monkeypatch):
    # Permissions do not bind root, whom containers run tests as.
    monkeypatch.setattr(os, "access", lambda path, mode: path != tmp_path)
    with pytest.raises(InputError, match="read-only"):
        check_output(tmp_path / "top.csv")


def test_only_long_abandoned_temporaries_of_the_same_file_are_removed(old):
    names = [f".top.csv.{'a' * 16}.tmp", f".other.csv.{'a' * 16}.tmp", ".top.csv.mine.tmp"]
    abandoned, *others = map(old.with_name, names)
    for path in abandoned, *others:
        path.touch()
        os.utime(path, (0, 0))
    with atomic(old) as in_use, atomic(old):
        assert set(old.parent.iterdir()) >= {in_use, *others}
    assert not abandoned.exists()
