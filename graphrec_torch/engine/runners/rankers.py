"""Two shortcuts for ranking, which any runner can build from its scores."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.engine.numbering import Numbering
from graphrec_torch.engine.ranking import GROUP, best_of
from graphrec_torch.engine.runners.protocol import Runner, Schedule
from graphrec_torch.kernels.csr import Csr


class MatrixRanker:
    """The item side: profiles times the operator's dense matrix, whose columns are in tie order."""

    @staticmethod
    def bytes_per_row(per_walk: int, items: int) -> int:
        """To build one row: its walk, its float32 scores, and their copy in tie order."""
        return per_walk + 8 * items

    def __init__(
        self, runner: Runner, inputs: int, items: Numbering, block_size: int, schedule: Schedule
    ):
        count, self.items = len(items.nodes), items
        self.matrix = torch.zeros(
            inputs, count + -count % GROUP, dtype=torch.float32, device=items.nodes.device
        )
        for nodes in torch.arange(inputs, device=items.nodes.device).split(block_size):
            scores = runner.scores(Csr.one_hot(nodes, inputs), schedule)
            self.matrix[nodes, :count] = scores[:, items.nodes]

    def top_k(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None, k: int, schedule: Schedule
    ) -> tuple[Tensor, Tensor]:
        scores = F.embedding_bag(
            profiles.indices, self.matrix, profiles.indptr, mode="sum",
            per_sample_weights=profiles.weights().float(), include_last_offset=True,
        )  # fmt: skip
        barred = excluded.row_indices(), self.items.positions[excluded.indices].long()
        scores[barred] = scores.new_zeros(())  # a plain 0 would be copied from the host
        if allowed is not None:
            scores[:, : len(allowed)] *= allowed[self.items.nodes]
        return best_of(scores, k, self.items)


class SharedListRanker:
    """For an operator with one input: every user gets the same list, less their exclusions."""

    def __init__(self, runner: Runner, items: Numbering):
        profile = Csr.one_hot(torch.zeros(1, device=items.nodes.device), 1)
        self.scores, self.items = runner.scores(profile, Schedule())[0], items
        self.unweighted = self._sorted(self.scores)

    def top_k(
        self, profiles: Csr, excluded: Csr, allowed: Tensor | None, k: int, schedule: Schedule
    ) -> tuple[Tensor, Tensor]:
        items, scores, positions = (
            self.unweighted if allowed is None else self._sorted(self.scores * allowed)
        )
        amounts = scores.new_zeros(len(profiles))
        amounts.index_add_(0, profiles.row_indices(), profiles.weights().float())
        # Each excluded item moves the user's later ranks one position down the shared list.
        barred = Csr.from_pairs(
            excluded.row_indices(), positions[excluded.indices], len(excluded), len(items)
        )
        users = barred.row_indices()
        # An exclusion first moves the rank that equals the number of kept items before it.
        first_moved = (barred.indices - _within(users)).clamp_(max=k)
        strides = items.new_ones(len(profiles), k + 1)
        strides.index_put_((users, first_moved), strides.new_ones(()), accumulate=True)
        chosen = strides[:, :k].cumsum(1, dtype=torch.int32).sub_(1).clamp_(max=len(items) - 1)
        best = scores[chosen].mul_(amounts.relu()[:, None])
        unused = ~(best > 0)
        return items[chosen].masked_fill_(unused, -1), best.masked_fill_(unused, 0)

    def _sorted(self, scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Items and scores, best first and then one unused entry, and each item's position."""
        scores = torch.where(scores > 0, scores, 0)[self.items.nodes]
        scores, order = scores.sort(descending=True, stable=True)
        items = self.items.nodes[order].int()
        positions = torch.empty_like(order)
        positions[items] = torch.arange(len(items), device=items.device)
        return F.pad(items, (0, 1), value=-1), F.pad(scores, (0, 1)), positions


def _within(users: Tensor) -> Tensor:
    """Each entry's index among its user's, for users in ascending order."""
    return torch.arange(len(users), device=users.device) - torch.searchsorted(users, users)
