"""Exact top k of dense scores, in torch's own operations, on any device."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.engine.numbering import Numbering

GROUP = 32  # adjacent columns, which are skipped together if their maximum is too low
CANDIDATE_BYTES = 32  # its column, its score, and its key in topk's hands


def best_of(
    scores: Tensor, k: int, items: Numbering, maxima: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Items and scores, `[user, k]`, from float32 `[..., column]` scores in the items' tie order.

    Columns that pad the last group must be zero. `maxima` are those of each GROUP of columns.
    """
    if not k:
        nothing = scores.new_empty(scores.shape[:-1].numel(), 0)
        return nothing.int(), nothing
    columns = _best_columns(scores, k, maxima)
    best = scores.gather(-1, columns).flatten(0, -2).relu_()
    found = items.padded_nodes[columns.flatten(0, -2)]
    return torch.where(best > 0, found, -1), best


def _best_columns(scores: Tensor, k: int, maxima: Tensor | None = None) -> Tensor:
    """The best k lie in the k groups with the best maxima, so only those are searched."""
    if maxima is None:
        if scores.shape[-1] <= 4 * GROUP * k:
            return _top(scores, k)
        if spare := -scores.shape[-1] % GROUP:
            scores = F.pad(scores, (0, spare), value=-0.0)  # whose bits are the least of all
        maxima = scores.unflatten(-1, (-1, GROUP)).amax(-1)
    groups = _best_columns(maxima, k).sort().values
    within = torch.arange(GROUP, device=scores.device)
    columns = torch.add(within, groups[..., None], alpha=GROUP).flatten(-2)
    return columns.gather(-1, _top(scores.gather(-1, columns), k))


def _top(scores: Tensor, k: int) -> Tensor:
    """The columns of the best k, the leftmost first among equals, which `topk` does not promise.

    So each key is an int64 with the score's bits above the column's precedence. Positive floats
    order as their bits do, and the others are never listed.
    """
    precedence = torch.arange(count := scores.shape[-1], 0, -1, device=scores.device)
    keys = torch.add(precedence, scores.contiguous().view(torch.int32), alpha=1 << 32)
    return keys.topk(min(k, count)).indices
