"""Writing files so that a failure never costs what was there before."""

import glob
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from urllib.request import url2pathname

from graphrec_torch.errors import InputError

PathLike = str | os.PathLike[str]
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a temporary file to write, which replaces `path` if the block ends without an error."""
    target = _resolved(path)
    with reporting_failure(path):
        _check_is_file(path)
        prefix = f".{target.name[:48]}."
        _remove_abandoned(target.parent, prefix)
        temporary = target.with_name(f"{prefix}{secrets.token_hex(8)}.tmp")
        try:
            temporary.touch(exist_ok=False)
            if target.exists():
                shutil.copymode(target, temporary)  # a private file stays private
            yield temporary
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
            temporary.replace(target)
        except BaseException:
            with suppress(OSError):
                temporary.unlink()
            raise


def is_temporary(path: Path) -> bool:
    """Whether `atomic` made this file. One remains if the process is killed outright."""
    return bool(re.fullmatch(r"\..+\.[0-9a-f]{16}\.tmp", path.name))


@contextmanager
def reporting_failure(path: PathLike) -> Iterator[None]:
    """Turn the file system's errors into one line that names `path`."""
    try:
        yield
    except (ConnectionError, TimeoutError):
        raise  # from whatever makes the content
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise InputError(f"Cannot write {path}: {cause}. Fix that, or write elsewhere.") from error


def check_output(path: PathLike, inputs: Iterable[PathLike] = (), *, folder: bool = False) -> None:
    """Refuse, before the work, an output file (or `folder`) that cannot or must not be written.

    `inputs` are the files, folders and glob patterns that the run reads.
    """
    target = _resolved(path)
    with reporting_failure(path):
        for source in inputs:
            if _overlap(target, _resolved(local_path(source))):
                raise InputError(
                    f"The output {path} would overwrite or join the input {source}. "
                    "Write it elsewhere."
                )
        if not folder:
            _check_is_file(path)
        elif target.exists() and not target.is_dir():
            raise InputError(f"The output {path} is a file, but must be a folder. Name another.")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
        for place in (target,) if target.is_dir() else (target.parent, target):
            if place.exists() and not os.access(place, os.W_OK):
                raise InputError(f"Cannot write {path}: {place} is read-only. Write elsewhere.")


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Go by age: neither locks nor process ids tell of a writer on another machine."""
    for path in filter(is_temporary, folder.glob(f"{glob.escape(prefix)}{'?' * 16}.tmp")):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


def local_path(path: PathLike) -> Path:
    """The place that a path or a `file://` URI names."""
    text = os.fspath(path)
    if uri := re.fullmatch(r"file://(?:localhost)?(.*)", text):
        text = url2pathname(uri[1])
    return Path(text).expanduser()


def _resolved(path: PathLike) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def _check_is_file(path: PathLike) -> None:
    target = Path(path).expanduser()
    if target.exists() and not target.is_file():
        kind = "folder" if target.is_dir() else "device or pipe"
        raise InputError(f"The output {path} is a {kind}. Name a file.")


def _overlap(target: Path, source: Path) -> bool:
    if source.is_relative_to(target):
        return True
    places = (target, *target.parents)
    if source.exists():
        return any(place.exists() and place.samefile(source) for place in places)
    if "**" in source.parts:
        return fnmatch(str(target), str(source).replace(f"**{os.sep}", "*"))
    return any(place.match(str(source)) for place in places)
