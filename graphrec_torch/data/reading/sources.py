"""From a path to the bytes behind it: a file, an archive, a folder or a glob of parts."""

import io
import zipfile
import zlib
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path, PurePath
from typing import IO

import pyarrow as pa

from graphrec_torch.errors import InputError

MAX_LINE_BYTES = 4 * 2**20
BLANK = " \t\r\n,;|"  # all that a spreadsheet leaves of an empty row
_HEAD_LINES = 200
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
# What marks the top folder of a table whose files keep deleted and replaced rows.
_VERSIONED_TABLES = {
    "_delta_log": "a Delta Lake",
    ".hoodie": "a Hudi",
    "metadata/*.metadata.json*": "an Iceberg",
    "snapshot/snapshot-[0-9]*": "a Paimon",
}


@dataclass(frozen=True)
class Source:
    """One file, on disk or inside a zip archive."""

    path: Path
    member: str | None = None
    encoding: str = "utf-8"

    def __str__(self) -> str:
        return f"{self.member} in {self.path}" if self.member else str(self.path)

    @contextmanager
    def open(self) -> Iterator[pa.NativeFile]:
        """The decompressed bytes. Whatever goes wrong in reading them becomes an `InputError`."""
        try:
            suffix = PurePath(self.member or self.path).suffix.lower()
            with ExitStack() as stack:
                raw: Path | IO[bytes] = self.path
                if self.member:
                    raw = stack.enter_context(zipfile.ZipFile(self.path)).open(self.member)
                yield stack.enter_context(pa.input_stream(raw, _COMPRESSIONS.get(suffix)))
        except UnicodeError:
            raise self._not_text() from None
        except (OSError, RuntimeError, zipfile.BadZipFile, zlib.error, pa.ArrowInvalid) as error:
            raise InputError(f"{self} cannot be read: {' '.join(str(error).split())}") from None

    def head(self) -> list[str]:
        """The first lines, with their ends."""
        lines: list[str] = []
        with self.open() as stream:
            text = io.TextIOWrapper(stream, self.encoding, newline="")
            size = filled = 0
            while filled < _HEAD_LINES and size <= MAX_LINE_BYTES:
                line = text.readline(MAX_LINE_BYTES + 1)
                if not line:
                    break
                if len(line) > MAX_LINE_BYTES:
                    raise self.line_too_long(len(lines) + 1)
                lines.append(line.removeprefix("\ufeff"))
                size += len(line)
                filled += bool(line.strip(BLANK))
        if lines and "\0" in lines[0]:
            raise self._not_text()
        return lines

    def utf8(self) -> bytes:
        """The whole text as valid UTF-8, with no byte-order mark."""
        with self.open() as stream:
            data = pa.transcoding_input_stream(stream, self.encoding, "utf-8").read()
        data = data.removeprefix(BOM_UTF8)
        if BOM_UTF8[:1] in data:  # joined files each bring their own
            data = data.replace(b"\n" + BOM_UTF8, b"\n")
        try:
            as_one_cell(data).validate(full=True)
        except pa.ArrowInvalid:
            raise self._not_text() from None
        return data

    def stamp(self) -> tuple[str, str | None, int, int] | None:
        """Where the file is, with its size and time, which change when it does."""
        with suppress(OSError):
            status = self.path.stat()
            return str(self.path.absolute()), self.member, status.st_size, status.st_mtime_ns
        return None

    def line_too_long(self, line: int) -> InputError:
        return InputError(
            f"{self}, line {line}: longer than the limit of {MAX_LINE_BYTES >> 20} MiB a line. "
            "Save the file with one row a line, or as Parquet."
        )

    def _not_text(self) -> InputError:
        return InputError(
            f"{self} is not {self.encoding} text. Name its encoding, as in data.encoding=latin-1 "
            "or data.encoding=utf-16, or save it as UTF-8 CSV."
        )


def as_one_cell(data: bytes) -> pa.Array:
    """A view of a whole text that Arrow's string functions can work on."""
    offsets = pa.array([0, len(data)], pa.int64()).buffers()[1]
    return pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)])


def find_sources(path: str | PathLike[str], encoding: str = "utf-8") -> list[Source]:
    """The files that `path` stands for, in order of name."""
    try:
        "".encode(encoding)
    except (LookupError, TypeError):
        raise InputError(f"data.encoding={encoding} is unknown. Try utf-8 or latin-1.") from None
    place = Path(path).expanduser()
    files = sorted({file for match in _matches(place) for file in _files_under(match)})
    if files != [place]:  # a file that is named outright is read as it is
        _refuse_versioned_folders(files)
    sources = [Source(file, member, encoding) for file in files for member in _members(file)]
    if not sources:
        raise InputError(f"{path} {'holds no files' if place.exists() else 'does not exist'}.")
    return sources


def _matches(place: Path) -> list[Path]:
    """Only what does not exist is a pattern, so `log[1].csv` is just a file."""
    try:
        root = next(folder for folder in (place, *place.parents) if folder.exists())
        if root == place:
            return [place]
        found = root.glob(str(place.relative_to(root)))
        return [match for match in found if _is_data(match.relative_to(root))]
    except (OSError, ValueError) as error:
        raise InputError(f"{place} cannot be read: {error}.") from None


def _files_under(path: Path) -> list[Path]:
    if path.is_dir():
        found = path.rglob("*")
        return [file for file in found if file.is_file() and _is_data(file.relative_to(path))]
    if not path.is_file():
        raise InputError(f"{path} is not a regular file. Save its content to one first.")
    return [path]


def _members(file: Path) -> list[str] | list[None]:
    if file.suffix.lower() != ".zip":
        return [None]
    try:
        with zipfile.ZipFile(file) as archive:
            names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{file} cannot be read: {error}.") from None
    if any(name.endswith(".parquet") for name in names):
        inside = {place for name in map(PurePath, names) for place in (name, *name.parents)}
        for marker, kind in _VERSIONED_TABLES.items():
            if any(place.match(marker) for place in inside):
                raise _versioned_table(file, kind)
    return sorted(name for name in names if _is_data(PurePath(name)))


def _refuse_versioned_folders(files: list[Path]) -> None:
    """A partition of such a table, or a pattern for its files, is as wrong as the whole."""
    holders = {file.parent for file in files if file.suffix == ".parquet"}
    folders = {above for held in map(Path.resolve, holders) for above in (held, *held.parents)}
    for folder in sorted(folders):
        for marker, kind in _VERSIONED_TABLES.items():
            with suppress(OSError):  # a folder further up need not be ours to read
                if any(folder.glob(marker)):
                    raise _versioned_table(folder, kind)


def _versioned_table(path: Path, kind: str) -> InputError:
    return InputError(
        f"{path} holds {kind} table, whose files keep deleted and replaced rows. Export its "
        "current rows to Parquet elsewhere, or read it with its own library and pass the DataFrame."
    )


def _is_data(path: PurePath) -> bool:
    """Spark's `_SUCCESS`, `__MACOSX` and hidden files lie beside the parts, but are none."""
    return not any(part.startswith((".", "_")) for part in path.parts)
