"""Ids of up to eight ASCII characters as integers, which sort far faster than text is hashed."""

import numpy as np
import pyarrow as pa

WIDTH = 8


def as_integers(ids: pa.Array | pa.ChunkedArray) -> np.ndarray | None:
    """Numbers that order as the ids do, by length and then by character; 0 for a missing one.

    None unless every id is short ASCII text.
    """
    if ids.type != pa.large_string():
        return None
    numbers, done = np.empty(len(ids), np.uint64), 0
    for chunk in filter(len, ids.chunks if isinstance(ids, pa.ChunkedArray) else [ids]):
        _, offsets, data = chunk.buffers()
        offsets = np.frombuffer(offsets, np.int64, len(chunk) + 1, chunk.offset * 8)
        text, lengths = (
            np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]],
            np.diff(offsets),
        )
        if lengths.max() > WIDTH or text.view(np.int8).min(initial=1) < 1:
            return None
        padded = np.concatenate([text, np.zeros(WIDTH, np.uint8)])
        from_each_byte = np.ndarray(len(text) + 1, ">u8", padded, strides=1)
        part = numbers[done : (done := done + len(chunk))]
        part[:] = from_each_byte[offsets[:-1] - offsets[0]]
        part >>= (8 * (WIDTH - lengths)).view(np.uint64)
        if chunk.null_count:
            part[chunk.is_null().to_numpy(zero_copy_only=False)] = 0
    return numbers


def distinct(numbers: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """The ids that these numbers stand for, in order, and each number's place among them."""
    order = numbers.argsort()
    numbers.sort()
    first = np.ones(len(numbers), bool)
    np.not_equal(numbers[1:], numbers[:-1], out=first[1:])
    places = np.empty(len(numbers), np.int32)
    counts = first.astype(np.int32)
    counts[0] = 0
    places[order] = counts.cumsum(out=counts)
    numbers = numbers[first]
    text = numbers.astype(">u8").view(np.uint8)
    lengths = np.searchsorted(1 << np.arange(0, 64, 8, dtype=np.uint64), numbers, "right")
    buffers = np.append(0, lengths.cumsum()), text[text > 0]
    return pa.LargeStringArray.from_buffers(len(numbers), *map(pa.py_buffer, buffers)), places
