"""Ranks outside scores as the engine ranks ours, but whatever their sign."""

from collections.abc import Callable

import torch
from torch import Tensor

from graphrec_torch.engine import Settings
from graphrec_torch.engine.memory import format_size
from graphrec_torch.engine.numbering import Numbering
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.alignment import KnownIds
from graphrec_torch.evaluation.scorecard import Scorecard
from graphrec_torch.evaluation.scores import Scores
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.kernels.ranks import average_ranks, ranks_by_sorting

BYTES_PER_SCORE = 64  # at most: float64 as given, in the graph's order, and sorted with indices
SCORES_PER_BLOCK = {"cpu": 1 << 22, "cuda": 1 << 26}  # larger blocks gain nothing


def rank_scores(
    scores: Scores,
    ids: KnownIds,
    card: Scorecard,
    settings: Settings,
    progress: Callable[[int, int], object],
) -> None:
    """Fill the card from the scores, a block of users at a time. Each row is asked for once."""
    graph, users, device = card.graph, card.users, card.graph.device
    rows = ids.find(scores, "users", graph, users)[users.cpu()]
    columns = ids.find(scores, "items", graph, card.degrees.nonzero()[:, 0]).to(device)
    unscored, tie_order = (columns < 0).nonzero()[:, 0], Numbering(card.degrees).positions
    size, ranks = _block_size(max(scores.shape[1], len(columns)), settings, device), []
    for first in range(0, len(users), size):
        progress(first, len(users))
        stop = min(first + size, len(users))
        block = scores.rows(rows[first:stop]).to(device)[:, columns].contiguous()  # a copy
        block.index_fill_(1, unscored, -torch.inf)
        if (broken := block.amax(1).isnan()).any():
            user = graph.ids("users")[int(users[first:stop][broken][0])].as_py()
            raise InputError(
                f"{scores} has NaN for the user {user!r}, which cannot be ranked. "
                "To keep an item out of a list, give it -inf."
            )
        seen = card.seen.span(first, stop)
        if card.depth:
            block[seen.row_indices(), seen.indices.long()] = -torch.inf
            card.add_lists(top_items(block, card.depth, tie_order))
        if card.needs_ranks:
            ranks.append(_ranks(block, card.targets.span(first, stop), seen, settings))
    if card.needs_ranks:
        card.add_ranks(torch.cat(ranks))


def top_items(scores: Tensor, k: int, tie_order: Tensor) -> Tensor:
    """Each row's best k columns, with -1 for -inf. Of equals, the lower `tie_order` wins."""
    width = scores.shape[1]
    best, items = scores.topk(min(k + 1, width))
    items = items[:, :k]
    if k < width:  # `topk` picks among equals at will, which matters where the cut parts them
        tied = (best[:, k - 1] == best[:, k]).nonzero()[:, 0]
        rows, cut = scores[tied], best[tied, k : k + 1]
        precedence = torch.where(rows == cut, tie_order, width).masked_fill_(rows > cut, -1)
        items[tied] = precedence.topk(k, largest=False).indices
    items = items.gather(1, tie_order[items].argsort())
    best, order = scores.gather(1, items).sort(descending=True, stable=True)
    return items.gather(1, order).masked_fill_(best == -torch.inf, -1)


def _ranks(scores: Tensor, targets: Csr, seen: Csr, settings: Settings) -> Tensor:
    scores.clamp_(min=torch.finfo(scores.dtype).min)  # only the seen items may be -inf
    if scores.dtype == torch.float32:
        return average_ranks(scores, targets, seen, settings.thread_count())
    scores[seen.row_indices(), seen.indices.long()] = -torch.inf
    return ranks_by_sorting(scores, targets)  # the CPU's kernel would round to float32


def _block_size(width: int, settings: Settings, device: torch.device) -> int:
    per_user = BYTES_PER_SCORE * width
    if not (fitting := settings.budget(device) // per_user):
        raise InputError(
            f"One user's scores need {format_size(per_user)} to be ranked. Raise memory= to that."
        )
    return min(fitting, settings.block_size or max(SCORES_PER_BLOCK[device.type] // width, 1))
