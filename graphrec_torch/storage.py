"""Saved models: one safetensors file, with the ids as Parquet and the settings as JSON."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialize

from graphrec_torch.data.files import PathLike, atomic, check_output
from graphrec_torch.data.graph import EDGE_SETS, LAYERS, Graph
from graphrec_torch.errors import InputError

FORMAT = 1
_KEY = "graphrec_torch"


def save(path: PathLike, graph: Graph, config: dict[str, Any]) -> None:
    """Write the file whole, or leave the one that is there."""
    from pyarrow import parquet

    check_output(path)
    arrays = {}
    for layer in LAYERS:
        sink = pa.BufferOutputStream()
        parquet.write_table(pa.table({"id": graph.ids(layer)}), sink, use_dictionary=False)
        arrays[layer] = np.frombuffer(sink.getvalue(), np.uint8)
    for name, edges in graph.edge_sets.items():
        edges = edges.detach().cpu()
        arrays[f"{name}.indices"] = edges.indices().int().numpy()
        arrays[f"{name}.weights"] = edges.values().numpy()
    reading = {"weights": graph.weights, "fold_queries": graph.fold_queries}
    header = json.dumps({"format": FORMAT, "graph": reading, "config": config}, default=int)
    with atomic(path) as temporary:
        metadata = {_KEY: header, "sha256": _digest(header, arrays)}
        temporary.write_bytes(serialize(arrays, metadata))


def load(path: PathLike) -> tuple[Graph, dict[str, Any]]:
    """The graph, on the CPU, and the configuration. `Graph` checks every index."""
    from pyarrow import parquet

    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"There is no saved model at {path}.")
    try:
        with safe_open(file, "numpy") as opened:
            metadata = opened.metadata() or {}
            header = json.loads(metadata[_KEY])
            if header["format"] > FORMAT:
                raise InputError(
                    f"{path} is a model of format {header['format']}, and this version reads up "
                    f"to format {FORMAT}. Upgrade graphrec-torch."
                )
            arrays = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
        if _digest(metadata[_KEY], arrays) != metadata["sha256"]:
            raise InputError(f"{path} has been altered: its checksum is wrong. Fit it again.")
        ids = {
            layer: parquet.ParquetFile(pa.BufferReader(arrays[layer])).read()["id"]
            for layer in LAYERS
        }
        edges: dict[str, Any] = {
            name: tuple(torch.from_numpy(arrays[f"{name}.{p}"]) for p in ("indices", "weights"))
            for name in EDGE_SETS
            if f"{name}.indices" in arrays
        }
        return Graph(**edges, **ids, **header["graph"]), header["config"]
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is cut short, or is not a saved model ({error}).") from error


def _digest(header: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.ravel().data)
    return digest.hexdigest()
