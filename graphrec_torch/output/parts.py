"""Writing a long run's output as a folder of parts, so that it can go on after a kill."""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from graphrec_torch.errors import InputError, check_choice
from graphrec_torch.output.files import (
    PathLike,
    atomic,
    check_output,
    is_temporary,
    reporting_failure,
)
from graphrec_torch.output.tables import FORMATS, write_table

# pandas, pyarrow and Spark skip names with a leading underscore when they read a folder.
MANIFEST = "_manifest.json"
SIZES = "_sizes.txt"  # a line for each finished part, by which one that was cut short is known
SUCCESS = "_SUCCESS"


def write_parts(
    folder: PathLike,
    fingerprint: Mapping[str, Any],
    count: int,
    make: Callable[[list[int]], Iterable[Iterable[pa.Table]]],
    format: str = "parquet",
) -> int:
    """Write those of the `count` parts that `folder` lacks, and return how many that was.

    `make(missing)` yields the blocks of each missing part, in that order. `fingerprint` is what the
    rows depend on, such as `graph.fingerprint()` and the settings, as JSON values. A folder that
    was begun with another fingerprint, or that holds other files, is refused and left as it is.
    Hidden files, such as `.DS_Store`, do not count. A part whose size has changed is made again.
    """
    check_choice("format", format, FORMATS)
    check_output(folder, folder=True)
    folder = Path(folder).expanduser()
    manifest = json.dumps({"parts": count, "format": format, "run": dict(fingerprint)}, indent=2)
    digits = max(5, len(str(count - 1)))
    parts = [folder / f"part-{number:0{digits}}.{format}" for number in range(count)]

    with reporting_failure(folder):
        folder.mkdir(exist_ok=True)
        present = set(folder.iterdir())
        stale = set(filter(is_temporary, present))
        foreign = {path for path in present if not path.name.startswith(".")}
        if folder / MANIFEST in present:
            _check_same_run(folder, json.loads(manifest))
            foreign -= {folder / MANIFEST, folder / SIZES, folder / SUCCESS, *parts}
        if foreign:
            raise InputError(
                f"{folder} holds {min(foreign).name}, which is no part of this run. "
                "Move it away, or write to a new folder."
            )
        recorded = (folder / SIZES).read_bytes() if folder / SIZES in present else b""
        lines = set(recorded.splitlines(keepends=True))
        whole = {part for part in parts if part in present and _size_line(part) in lines}
        missing = [number for number, part in enumerate(parts) if part not in whole]
        for path in [*stale, folder / SUCCESS] if missing else stale:
            path.unlink(missing_ok=True)

    if folder / MANIFEST not in present:
        with atomic(folder / MANIFEST) as temporary:
            temporary.write_text(manifest + "\n")
    if missing:
        with atomic(folder / SIZES) as temporary:
            temporary.write_bytes(b"".join(map(_size_line, sorted(whole))))
        for number, blocks in zip(missing, make(list(missing)), strict=True):
            write_table(parts[number], blocks)
            with reporting_failure(folder), (folder / SIZES).open("ab") as sizes:
                sizes.write(_size_line(parts[number]))
    with reporting_failure(folder):
        (folder / SUCCESS).touch()
    return len(missing)


def _size_line(part: Path) -> bytes:
    return f"{part.name} {part.stat().st_size}\n".encode()


def _check_same_run(folder: Path, manifest: dict[str, Any]) -> None:
    way_out = "Write to a new folder, or delete this one to start again."
    try:
        before, now = _flat(json.loads((folder / MANIFEST).read_bytes())), _flat(manifest)
    except ValueError:
        raise InputError(f"{folder / MANIFEST} is damaged. {way_out}") from None
    changes = [
        f"{key.removeprefix('run.')} was {before.get(key, 'unset')}, now {now.get(key, 'unset')}"
        for key in now | before
        if before.get(key, ...) != now.get(key, ...)
    ]
    if changes:
        raise InputError(f"{folder} holds parts of another run: {'; '.join(changes)}. {way_out}")


def _flat(value: Any, path: tuple[str, ...] = ()) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {".".join(path): value}
    return {k: v for key, inner in value.items() for k, v in _flat(inner, (*path, key)).items()}
