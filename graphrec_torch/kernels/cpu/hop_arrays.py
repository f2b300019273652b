"""Lay a sparse matrix out for hopping on a CPU."""

from typing import NamedTuple

import numpy as np

from graphrec_torch.kernels.chunks import CHUNK
from graphrec_torch.kernels.cpu.compiling import kernel
from graphrec_torch.kernels.cpu.lanes import MARKS


class HopArrays(NamedTuple):
    """A matrix by source, for pushing, and by target, for pulling.

    A hub's edges beyond its first `CHUNK` lead to one further node for each chunk. Those follow the
    padded targets, and are added to `chunk_hubs[chunk]` after the hop. Both forms visit a target's
    sources in ascending order, so they give the same bits. Binary matrices have no weights.
    """

    push_starts: np.ndarray
    push_targets: np.ndarray
    push_weights: np.ndarray
    pull_starts: np.ndarray
    pull_sources: np.ndarray
    pull_weights: np.ndarray
    chunk_hubs: np.ndarray


def padded(width: int) -> int:
    return -(-width // MARKS) * MARKS


def lay_out(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
    source_order: np.ndarray,
    target_positions: np.ndarray,
    target_degrees: np.ndarray,
) -> HopArrays:
    """Renumber a CSR matrix: `source_order` maps new to old, and `target_positions` old to new.

    `target_degrees` counts the edges into each target, in the new numbering.
    """
    starts, targets, weights = matrix
    width = len(target_positions)
    extra = np.maximum(target_degrees - 1, 0) // CHUNK
    chunk_hubs = np.repeat(np.arange(width, dtype=np.int32), extra)
    first_chunks = (padded(width) + np.cumsum(extra) - extra).astype(np.int32)

    push = np.empty_like(starts), np.empty_like(targets), np.empty_like(weights)
    seen = np.zeros(width, np.int32)
    _renumber(starts, targets, weights, source_order, target_positions, first_chunks, seen, *push)
    pull_starts, sources, order = transpose(
        *push[:2], padded(width) + len(chunk_hubs), len(weights)
    )
    return HopArrays(*push, pull_starts, sources, push[2][order], chunk_hubs)


def transpose(
    starts: np.ndarray, columns: np.ndarray, width: int, ordered: int | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Starts and columns of the transpose, and where its first `ordered` entries came from."""
    new_starts = np.zeros(width + 2, np.int32)
    rows = np.empty_like(columns)
    order = np.empty(len(columns) if ordered is None else ordered, np.int32)
    _counting_sort(starts, columns, new_starts, rows, order)
    return new_starts[:-1], rows, order


@kernel
def _counting_sort(
    starts: np.ndarray, columns: np.ndarray, ends: np.ndarray, rows: np.ndarray, order: np.ndarray
) -> None:
    for column in columns:
        ends[column + 2] += 1
    for column in range(2, len(ends)):
        ends[column] += ends[column - 1]
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            position = ends[columns[entry] + 1]
            ends[columns[entry] + 1] = position + 1
            rows[position] = row
            if position < len(order):
                order[position] = entry


@kernel
def _renumber(
    starts: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    source_order: np.ndarray,
    target_positions: np.ndarray,
    first_chunks: np.ndarray,
    seen: np.ndarray,
    new_starts: np.ndarray,
    new_targets: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    filled = 0
    for new in range(len(source_order)):
        new_starts[new] = filled
        source = source_order[new]
        for edge in range(starts[source], starts[source + 1]):
            target = target_positions[targets[edge]]
            chunk = seen[target] // CHUNK
            seen[target] += 1
            new_targets[filled] = first_chunks[target] + chunk - 1 if chunk else target
            if len(weights):
                new_weights[filled] = weights[edge]
            filled += 1
    new_starts[len(source_order)] = filled
