"""Users whose profiles and exclusions are equal, and whose list is ranked just once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from graphrec_torch.engine.jobs import Job, Lists
from graphrec_torch.kernels.csr import Csr

USERS_AT_ONCE = 1024  # that a block of lists may always have
_MIXERS = -0x61C8864680B583EB, -0x40A7B892E31B1A47  # odd, with their bits well spread


@dataclass(frozen=True)
class Repeats:
    """`firsts` are the users who equal no earlier one. User u equals `firsts[sources[u]]`.

    Only the users of one span count as equal, so that each span can be ranked without the others.
    """

    firsts: Tensor
    sources: Tensor

    @classmethod
    def of(cls, job: Job, spans: Sequence[range]) -> Self:
        users = torch.arange(len(job), device=job.profiles.indptr.device)
        ends = users.new_tensor(sorted({end for span in spans for end in (span.start, span.stop)}))
        span = torch.searchsorted(ends, users, right=True)
        keys = _mixed(_mixed(_hashes(job.profiles) + span) + _hashes(job.excluded))
        distinct, groups = keys.unique(return_inverse=True)
        first = torch.empty_like(distinct).scatter_reduce_(
            0, groups, users, "amin", include_self=False
        )
        first = first[groups]
        later = (first != users).nonzero()[:, 0]
        # Equal hashes prove nothing, so compare the rows themselves.
        differs = span[later] != span[first[later]]
        for rows in (job.profiles, job.excluded):
            differs |= _differ(rows, later, first[later])
        first[later[differs]] = later[differs]
        is_first = first == users
        return cls(is_first.nonzero()[:, 0], (is_first.cumsum(0) - 1)[first])

    def distinct(self, job: Job, spans: Sequence[range]) -> tuple[Job, list[range]]:
        """The job of the `firsts` alone, and the spans within that."""
        bounds = self.firsts.new_tensor([[span.start, span.stop] for span in spans]).view(-1, 2)
        rows = job.profiles.take(self.firsts), job.excluded.take(self.firsts)
        own = [range(*pair) for pair in torch.searchsorted(self.firsts, bounds).tolist()]
        return Job(*rows, job.k, job.allowed), own

    def expanded(self, blocks: Iterator[Lists], spans: Sequence[range]) -> Iterator[Lists]:
        """Everybody's lists, each as soon as it is known, from the blocks of the `firsts`."""
        firsts, kept, size = self.firsts.cpu(), None, 0
        for first, *lists in blocks:
            stop, size = first + len(lists[0]), max(size, len(lists[0]), USERS_AT_ONCE)
            kept = kept or [part.new_empty(len(firsts), part.shape[1]) for part in lists]
            for whole, part in zip(kept, lists, strict=True):
                whole[first:stop] = part
            # `first` and `stop` count the distinct users, and `start` and `end` all users.
            start = int(firsts[first])
            end = next(span.stop for span in spans if start in span)
            end = min(end, int(firsts[stop])) if stop < len(firsts) else end
            for user in range(start, end, size):
                rows = self.sources[user : min(user + size, end)].to(kept[0].device)
                yield Lists(user, kept[0][rows], kept[1][rows])


def _mixed(numbers: Tensor) -> Tensor:
    numbers = numbers * _MIXERS[0]
    return numbers.bitwise_xor_(numbers >> 29).mul_(_MIXERS[1])


def _entries(rows: Csr) -> Tensor:
    """Each entry's column and value as one integer."""
    columns = rows.indices.long() + 1
    if rows.values is None:
        return columns
    return columns.add_(rows.values.detach().float().contiguous().view(torch.int32), alpha=1 << 32)


def _hashes(rows: Csr) -> Tensor:
    sums = torch.cat([rows.indptr.new_zeros(1).long(), _mixed(_entries(rows)).cumsum_(0)])
    return sums[rows.indptr].diff()


def _differ(rows: Csr, ours: Tensor, theirs: Tensor) -> Tensor:
    lengths = rows.lengths()
    differs = lengths[ours] != lengths[theirs]
    left, right = (rows.take(users.masked_fill(differs, -1)) for users in (ours, theirs))
    return differs.index_fill_(0, left.row_indices()[_entries(left) != _entries(right)], True)
