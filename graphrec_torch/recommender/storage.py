"""Saved models: one safetensors file of named arrays and Parquet tables, under a JSON header.

Format 2 holds:

    ids/LAYER                              a table of the layer's ids
    events                                 the table of `graph.events`, if the graph has one
    edges/NAME.indices, edges/NAME.weights each edge set that does not follow from the events
    trained/KEY                            the arrays of trained operators
    derived/KEY                            arrays that a method can compute again; readers skip
                                           those that they do not know

The header lists the layers and the edge sets' ends, so a new one needs no new format.
"""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialize

from graphrec_torch.data.origin import Origin
from graphrec_torch.errors import InputError
from graphrec_torch.graph import events as event_table
from graphrec_torch.graph.edges import as_edges
from graphrec_torch.graph.events import EDGE_SETS, LAYERS, shape_of
from graphrec_torch.graph.graph import Graph
from graphrec_torch.graph.parts import GraphParts
from graphrec_torch.graph.vocabulary import Vocabulary
from graphrec_torch.output.files import PathLike, atomic, check_output, reporting_failure

FORMAT = 2
_KEY = "graphrec_torch"
_DTYPES = {"float32": torch.float32, "float64": torch.float64}
_HEAD_BYTES = 256  # safetensors starts with its metadata, in which the checksum may come first

Arrays = dict[str, np.ndarray]


def save(path: PathLike, graph: Graph, config: Mapping[str, Any], extras: Arrays) -> None:
    """Write the file whole, or leave the one that is there. `extras` are trained or derived."""
    check_destination(path)
    parts = graph.parts
    arrays = {f"ids/{name}": _packed(pa.table({"id": graph.ids(name)})) for name in parts.layers}
    arrays |= extras
    if parts.events is not None:
        arrays["events"] = _packed(parts.events)
    for name, edges in graph.edge_sets.items():
        if parts.events is None or name not in EDGE_SETS:
            edges = edges.detach().cpu()
            arrays[f"edges/{name}.indices"] = edges.indices().int().numpy()
            arrays[f"edges/{name}.weights"] = edges.values().numpy()
    about = {
        "layers": {name: {"fold": layer.fold} for name, layer in parts.layers.items()},
        "ends": parts.ends,
        "weights": graph.weights,
        "dtype": str(graph.dtype).removeprefix("torch."),
        "origin": graph.origin.to_json(),
    }
    header = json.dumps({"format": FORMAT, "graph": about, "config": config}, default=int)
    with atomic(path) as temporary:
        temporary.write_bytes(serialize(arrays, {_KEY: header, "sha256": _digest(header, arrays)}))


def load(path: PathLike) -> tuple[Graph, dict[str, Any], Arrays]:
    """What `save` was given. The graph is on the CPU, and its every index is checked."""
    with _opened(path) as (opened, header):
        arrays = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
        if _digest(opened.metadata()[_KEY], arrays) != opened.metadata()["sha256"]:
            raise InputError(f"{path} has been altered: its checksum is wrong. Fit it again.")
        about = header["graph"]
        if header["format"] == 1:
            about, arrays = _from_format_1(about, arrays)
        extras = {n: arrays[n] for n in arrays if n.startswith(("trained/", "derived/"))}
        return _graph(about, arrays), header["config"], extras


def is_of_the_example(path: PathLike) -> bool:
    """Whether a saved model has only the built-in example in it."""
    with _opened(path) as (_, header):
        origin = header["graph"].get("origin") or {}
        return bool((origin.get("reading") or {}).get("example"))


def check_destination(path: PathLike) -> None:
    """Refuse a place that cannot be written, or that holds anything but an earlier model."""
    check_output(_file(path))
    if (file := _file(path)).is_file():
        with reporting_failure(path), file.open("rb") as stream:
            head = stream.read(_HEAD_BYTES)
        if head and not (b'{"__metadata__"' in head and f'"{_KEY}"'.encode() in head):
            raise InputError(f"{path} exists, and is not a saved model. Name another file.")


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Keep other processes from changing a model meanwhile. They wait their turn."""
    from filelock import FileLock

    file = Path(os.path.realpath(_file(path)))
    lock = FileLock(file.with_name(f".{file.name[:200]}.lock"))
    with reporting_failure(path):
        lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):  # those who wait notice, and lock a new file
            Path(lock.lock_file).unlink()
        lock.release()


def _file(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A saved model is named by a path, not by a {type(path).__name__}.")
    return Path(path).expanduser()


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[Any, dict[str, Any]]]:
    """The open file and its header. Whatever is amiss with them becomes an `InputError`."""
    if not (file := _file(path)).is_file():
        raise InputError(f"There is no saved model at {path}.")
    try:
        with safe_open(file, "numpy") as opened:
            header = json.loads((opened.metadata() or {})[_KEY])
            if header["format"] > FORMAT:
                raise InputError(
                    f"{path} is a model of format {header['format']}, and this version reads up "
                    f"to format {FORMAT}. Upgrade graphrec-torch."
                )
            yield opened, header
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is cut short, or is not a saved model ({error}).") from error


def _graph(about: Mapping[str, Any], arrays: Arrays) -> Graph:
    layers = {
        name: Vocabulary.given(name, _unpacked(arrays[f"ids/{name}"])["id"], layer["fold"])
        for name, layer in about["layers"].items()
    }
    ends = {name: (rows, columns) for name, (rows, columns) in about["ends"].items()}
    dtype, edge_sets = _DTYPES[about["dtype"]], {}
    for name in (name for name in ends if f"edges/{name}.indices" in arrays):
        indices, weights = (arrays[f"edges/{name}.{part}"] for part in ("indices", "weights"))
        given = torch.from_numpy(indices), torch.from_numpy(weights).to(dtype)
        edge_sets[name] = as_edges(given, shape_of(ends[name], layers), name)
    events = _unpacked(arrays["events"]) if "events" in arrays else None
    origin = Origin.from_json(about["origin"])
    parts = GraphParts(layers, edge_sets, ends, about["weights"], events, origin)
    if events is not None:
        event_table.check(events, layers)
    return Graph.of_parts(parts if events is None else parts.linked(dtype))


def _from_format_1(about: Mapping[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Format 1 has three layers and their edge sets, but no events and no origin."""
    return {
        "layers": {name: {"fold": name == "queries" and about["fold_queries"]} for name in LAYERS},
        "ends": EDGE_SETS,
        "weights": about["weights"],
        "dtype": arrays["user_item.weights"].dtype.name,
        "origin": Origin().to_json(),
    }, {f"{'ids' if name in LAYERS else 'edges'}/{name}": array for name, array in arrays.items()}


def _packed(table: pa.Table) -> np.ndarray:
    from pyarrow import parquet

    parquet.write_table(table, sink := pa.BufferOutputStream(), use_dictionary=["spelling"])
    return np.frombuffer(sink.getvalue(), np.uint8)


def _unpacked(array: np.ndarray) -> pa.Table:
    from pyarrow import parquet

    return parquet.ParquetFile(pa.BufferReader(array)).read()


def _digest(header: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.ravel().data)
    return digest.hexdigest()
