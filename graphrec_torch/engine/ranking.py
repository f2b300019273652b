"""Exact top k of dense scores, in torch's own operations, on any device."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.engine.numbering import Order

GROUP = 32
CANDIDATE_BYTES = 40  # its row, its score, and its key while that is being made
_LOW = 0xFFFFFFFF


def best_of(
    panels: Tensor, k: int, items: Order, places: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Rank `[panel, row, lane]` float32 scores, whose rows are in tie order and fill whole groups.

    Row r is the item at place r in the tie order, or else at `places[panel, r]`.
    The best k lie in the k groups with the best maxima, so only those are searched.
    """
    if not k:
        nothing = panels.new_empty(len(panels) * panels.shape[2], 0)
        return nothing.int(), nothing
    maxima = panels.unflatten(1, (-1, GROUP)).amax(2).mT
    groups, _ = _first(maxima, torch.arange(maxima.shape[2], device=panels.device), k)
    rows = (groups[..., None] * GROUP + torch.arange(GROUP, device=panels.device)).flatten(2)
    rows, scores = _first(panels.mT.gather(2, rows), rows, k)
    if places is not None:
        rows = places.gather(1, rows.flatten(1)).view_as(rows)
    listed = scores > 0
    found = torch.where(listed, items.nodes_on_device[rows * listed], -1).int()
    short = 0, k - rows.shape[2]
    return F.pad(found, short, value=-1).flatten(0, 1), F.pad(scores.relu(), short).flatten(0, 1)


def _first(scores: Tensor, labels: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`topk` promises no order among equals, so it gets keys that are all different."""
    keys = scores.contiguous().view(torch.int32).long() << 32 | _LOW - labels
    keys = keys.topk(min(k, keys.shape[-1])).values
    return _LOW - (keys & _LOW), (keys >> 32).int().view(torch.float32)
