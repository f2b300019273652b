"""From a path to the bytes behind it: a file, an archive, a folder, a glob or a URI."""

import io
import lzma
import re
import zipfile
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, BOM_UTF32_BE
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path, PurePath
from typing import IO
from urllib.parse import unquote, urlsplit

import fsspec
import pyarrow as pa

from graphrec_torch.errors import InputError
from graphrec_torch.output.files import local_path

MAX_LINE_BYTES = 4 * 2**20
BLANK = " \t\r\n,;|"  # all that a spreadsheet leaves of an empty row
_HEAD_LINES = 200
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_FAILURES = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
_URI = re.compile(r"(?!file:)[a-z][a-z0-9+]+://")
_CONTROL = re.compile(rb"[\x00\x02-\x08\x0e-\x1a]")  # without those that serve as separators
# What lies beside the parts of a table, but is none: Spark's _SUCCESS, hidden files, notes.
_NO_DATA = re.compile(
    r"([._]|~\$).*|desktop\.ini|thumbs\.db|icon\r|.*\.md"
    r"|(read_?me|licen[cs]e|copying)(\.(txt|rst|html|pdf))?",
    re.IGNORECASE | re.DOTALL,
)
# What marks the top folder of a table whose files keep deleted and replaced rows.
_VERSIONED_TABLES = {
    "_delta_log": "a Delta Lake",
    ".hoodie": "a Hudi",
    "metadata/*.metadata.json*": "an Iceberg",
    "snapshot/snapshot-[0-9]*": "a Paimon",
}


@dataclass(frozen=True)
class Source:
    """One file, perhaps inside a zip archive. `path` is a URI if it is not on this machine."""

    path: str
    member: str | None = None
    encoding: str = "utf-8"
    text: bytes | None = field(default=None, repr=False)  # as CSV, in place of the file's own

    def __str__(self) -> str:
        return f"{self.member} in {self.path}" if self.member else self.path

    @property
    def name(self) -> str:
        return PurePath(self.member or _bare(self.path)).name

    @property
    def suffix(self) -> str:
        return PurePath(self.name).suffix.lower()

    @property
    def folder_cells(self) -> dict[str, str | None]:
        """What the folders right above the file say of its rows, as in Hive's `day=3/part-0`."""
        cells: dict[str, str | None] = {}
        for folder in PurePath(_bare(self.path), self.member or "").parents:
            if not (match := re.fullmatch(r"(\w+)=(.*)", folder.name)):
                break
            cells[match[1]] = (
                None if match[2] == "__HIVE_DEFAULT_PARTITION__" else unquote(match[2])
            )
        return cells

    @contextmanager
    def open(self) -> Iterator[pa.NativeFile]:
        """The decompressed bytes. Whatever goes wrong in reading them becomes an `InputError`."""
        if self.text is not None:
            yield pa.BufferReader(self.text)
            return
        try:
            with ExitStack() as stack:
                raw = _opened(self.path, stack)
                if self.member:
                    raw = stack.enter_context(zipfile.ZipFile(raw)).open(self.member)
                if self.suffix == ".xz":
                    raw = stack.enter_context(lzma.LZMAFile(raw))
                yield stack.enter_context(pa.input_stream(raw, _COMPRESSIONS.get(self.suffix)))
        except UnicodeError:
            raise self._not_text() from None
        except (*_FAILURES, pa.ArrowInvalid) as error:
            raise _unreadable(self, error) from None

    def first_bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read(2**16)

    def head(self) -> list[str]:
        """The first lines, with their ends."""
        start = self.first_bytes()
        # Latin-1 and its like decode anything, so no error would show a binary file.
        decodes_nul = "\0" in start.decode(self.encoding, "ignore")
        if decodes_nul and self.encoding != "utf-8" and _is_binary(start):
            raise self._not_text()
        lines: list[str] = []
        with self.open() as stream:
            text = io.TextIOWrapper(stream, self.encoding, newline="")
            size = filled = 0
            while filled < _HEAD_LINES and size <= MAX_LINE_BYTES:
                line = text.readline(MAX_LINE_BYTES + 1)
                if not line:
                    break
                if not lines and "\0" in line:
                    raise self._not_text()
                if len(line) > MAX_LINE_BYTES:
                    raise self.line_too_long(len(lines) + 1)
                lines.append(line.removeprefix("\ufeff"))
                size += len(line)
                filled += bool(line.strip(BLANK))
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
            if _URI.match(self.path):
                system, inside = fsspec.url_to_fs(self.path)
                return self.path, self.member, system.size(inside), system.checksum(inside)
            status = Path(self.path).stat()
            return str(Path(self.path).absolute()), self.member, status.st_size, status.st_mtime_ns
        return None

    def line_too_long(self, line: int) -> InputError:
        return InputError(
            f"{self}, line {line}: longer than the limit of {MAX_LINE_BYTES >> 20} MiB a line. "
            "Save the file with one row a line, or as Parquet."
        )

    def _not_text(self) -> InputError:
        if _is_binary(self.first_bytes()):
            return InputError(
                f"{self} is not a format that is read. Save it as CSV, JSON, Parquet, Feather or "
                "xlsx. A compressed file needs its suffix: .gz, .bz2, .xz, .zst or .zip."
            )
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
    if _URI.match(str(path)):
        files, exists = _remote_files(str(path))
    else:
        place = local_path(path)
        files, exists = _local_files(place), place.exists()
    sources = [Source(file, member, encoding) for file in files for member in _members(file)]
    if not sources:
        raise InputError(f"{path} {'holds no files' if exists else 'does not exist'}.")
    return sources


def _local_files(place: Path) -> list[str]:
    try:
        found = {file for match in _matches(place) for file in _files_under(match)}
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise _unreadable(place, error) from None
    # A link such as `latest` must not bring a part twice, nor hide its own folder's name.
    by_links = sorted(found, key=lambda f: (sum(map(Path.is_symlink, (f, *f.parents))), f))
    files = sorted({file.resolve(): file for file in reversed(by_links)}.values())
    if files != [place]:  # a file that is named outright is read as it is
        _refuse_versioned_folders(files)
    return list(map(str, files))


def _remote_files(uri: str) -> tuple[list[str], bool]:
    """The files behind a URI, and whether anything has that name."""
    try:
        system, place = fsspec.url_to_fs(uri)
        if system.isfile(place):
            return [uri], True
        root = PurePath(re.split(r"[^/]*[*?[]", place)[0])
        exists = system.exists(place)
        matches = [place] if exists else system.glob(place)
        files = sorted({file for match in matches for file in system.find(match)})
        above = [file for folder in (root, *root.parents[:-1]) for file in _markers(system, folder)]
    except (*_FAILURES, ImportError, ValueError) as error:  # the last two: an unknown scheme
        raise _unreadable(uri, error) from None
    _refuse_versioned_names(uri, files + above)
    data = (file for file in files if _is_data(PurePath(file).relative_to(root)))
    return list(map(system.unstrip_protocol, data)), exists


def _markers(system: fsspec.AbstractFileSystem, folder: PurePath) -> list[str]:
    with suppress(OSError):  # a folder further up need not be ours to read
        return [found for mark in _VERSIONED_TABLES for found in system.glob(f"{folder}/{mark}")]
    return []


def _matches(place: Path) -> list[Path]:
    """Only what does not exist is a pattern, so `log[1].csv` is just a file."""
    root = next(folder for folder in (place, *place.parents) if folder.exists())
    if root == place:
        return [place]
    found = root.glob(str(place.relative_to(root)))
    return [match for match in found if _is_data(match.relative_to(root))]


def _files_under(path: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    if path.is_file():
        return [path]
    if not (path.is_dir() or above):
        raise InputError(f"{path} is not a regular file. Save its content to one first.")
    if not path.is_dir() or any(folder.is_relative_to(path.resolve()) for folder in above):
        return []  # a link that leads back up would never end
    inside = (child for child in path.iterdir() if _is_data(PurePath(child.name)))
    return [file for child in inside for file in _files_under(child, (*above, path.resolve()))]


def _members(file: str) -> list[str] | list[None]:
    if Source(file).suffix != ".zip":
        return [None]
    try:
        with ExitStack() as stack, zipfile.ZipFile(_opened(file, stack)) as archive:
            names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    except _FAILURES as error:
        raise _unreadable(file, error) from None
    _refuse_versioned_names(file, names)
    return sorted(name for name in names if _is_data(PurePath(name)))


def _opened(path: str, stack: ExitStack) -> str | IO[bytes]:
    """A file on this machine is left to its reader to open, which is faster."""
    if not _URI.match(path):
        return path
    system, inside = fsspec.url_to_fs(path)
    return stack.enter_context(system.open(inside))


def _bare(path: str) -> str:
    return urlsplit(path).path if _URI.match(path) else path


def _is_binary(start: bytes) -> bool:
    """Whether these bytes are text in no encoding. Half of a table in UTF-16 or 32 is zeros."""
    if start.startswith((BOM_UTF16_LE, BOM_UTF16_BE, BOM_UTF32_BE)):
        return False
    for codec in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        text = start.decode(codec, "replace")
        if 2 * len(re.findall("[ -~]", text)) > len(text):
            return False
    return 100 * len(_CONTROL.findall(start)) > len(start)


def _unreadable(place: object, error: Exception) -> InputError:
    return InputError(f"{place} cannot be read: {' '.join(str(error).split())}")


def _refuse_versioned_names(holder: str, names: list[str]) -> None:
    if any(name.endswith(".parquet") for name in names):
        inside = {place for name in map(PurePath, names) for place in (name, *name.parents)}
        for marker, kind in _VERSIONED_TABLES.items():
            if any(place.match(marker) for place in inside):
                raise _versioned_table(holder, kind)


def _refuse_versioned_folders(files: list[Path]) -> None:
    """A partition of such a table, or a pattern for its files, is as wrong as the whole."""
    holders = {file.parent for file in files if file.suffix == ".parquet"}
    folders = {above for held in map(Path.resolve, holders) for above in (held, *held.parents)}
    for folder in sorted(folders):
        for marker, kind in _VERSIONED_TABLES.items():
            with suppress(OSError):  # a folder further up need not be ours to read
                if any(folder.glob(marker)):
                    raise _versioned_table(folder, kind)


def _versioned_table(path: str | Path, kind: str) -> InputError:
    return InputError(
        f"{path} holds {kind} table, whose files keep deleted and replaced rows. Export its "
        "current rows to Parquet elsewhere, or read it with its own library and pass the DataFrame."
    )


def _is_data(path: PurePath) -> bool:
    return not any(map(_NO_DATA.fullmatch, path.parts))
