"""The check that two programs made the same lists, up to rounding and the order of ties."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

# Each side may be 1e-5 from the truth, and a peer's plain float32 sums further still.
AGREEMENT = 1e-4


class TopK(NamedTuple):
    """Lists as `[user, rank]`, best first. A place whose score is 0 is unused."""

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def empty(cls, users: int, k: int) -> Self:
        return cls(np.full((users, k), -1), np.zeros((users, k), np.float32))

    @classmethod
    def from_table(cls, table: pd.DataFrame, users: pd.Index, items: pd.Index, k: int) -> Self:
        """The lists of `users` in a table such as `recommend` returns."""
        lists, rows = cls.empty(len(users), min(k, len(items))), users.get_indexer(table["user_id"])
        table = table[rows >= 0]
        places = rows[rows >= 0], table["rank"] - 1
        lists.items[places] = items.get_indexer(table["item_id"])
        lists.scores[places] = table["score"]
        return lists

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.items[rows], self.scores[rows])


def disagreement(lists: TopK, reference: TopK) -> float:
    """The largest error in the score of a rank or of an item, relative to the user's highest.

    `reference` should list one item more than `lists`. Otherwise nothing tells a wrong item in
    the last place from one that is tied with the right one.
    """
    by_rank = np.abs(lists.scores - reference.scores[:, : lists.scores.shape[1]])
    by_item = np.abs(lists.scores - _scores_in(reference, lists)) * (lists.scores > 0)
    top = np.maximum(lists.scores[:, :1], reference.scores[:, :1])
    # A user whose scores all cancel has only rounding noise to compare.
    floor = 1e-3 * float(np.median(top)) + np.finfo(np.float32).tiny
    return float((np.maximum(by_rank, by_item) / np.maximum(top, floor)).max(initial=0))


def _scores_in(reference: TopK, lists: TopK) -> np.ndarray:
    """The most that each listed item can score according to `reference`, or 0 if it is a repeat."""
    width = max(reference.items.max(initial=0), lists.items.max(initial=0)) + 1
    offsets = np.arange(len(lists.items))[:, None] * np.int64(width)
    listed = reference.scores > 0
    known = pd.Series(reference.scores[listed], (reference.items + offsets)[listed])
    pairs = pd.Index(np.where(lists.items < 0, -1, lists.items + offsets).ravel())
    scores = known[~known.index.duplicated()].reindex(pairs).to_numpy().reshape(lists.items.shape)
    # An item that the reference lacks can at best be tied with its last.
    scores = np.where(np.isnan(scores), reference.scores[:, -1:], scores)
    return np.where(pairs.duplicated().reshape(scores.shape) | (lists.items < 0), 0, scores)
