"""Lists on their way from a GPU to the host."""

from collections.abc import Iterator
from itertools import chain, pairwise

import torch

from graphrec_torch.engine.jobs import Lists


def on_host(blocks: Iterator[Lists], device: torch.device) -> Iterator[Lists]:
    """Each block in host memory. It is copied, on a stream of its own, while the next one runs."""
    if device.type != "cuda":
        yield from blocks
        return
    copying = torch.Stream(device)
    started = ((lists, _finished(device)) for lists in blocks)
    for current, _ in pairwise(chain(started, [None])):  # starts the next block first
        assert current is not None
        (first, items, scores), finished = current
        copying.wait_event(finished)
        with copying:
            copied = Lists(first, items.cpu(), scores.cpu())
        yield copied


def _finished(device: torch.device) -> torch.Event:
    """The event of the device having done all that it has been given so far."""
    with torch.cuda.device(device):
        event = torch.Event(device)
        event.record()
    return event
