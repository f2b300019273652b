"""What a metric is computed from: the lists of a block of users, beside their test items."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphrec_torch.graph.graph import Graph
from graphrec_torch.graph.vocabulary import Vocabulary
from graphrec_torch.kernels.csr import Csr


@dataclass(frozen=True, eq=False)
class UserLists:
    """The top `k` of some users. Tensors have a row for each user, and are on the graph's device.

    `items` and `hits` have a column for each rank: k of them, or fewer if no list can be so long.
    Metrics share these tensors, so none may change them.
    """

    k: int
    users: Tensor  # positions in `graph.users`, or -1 for one outside the graph
    items: Tensor  # positions in `graph.items`, best first; -1 past the end of a short list
    hits: Tensor  # True where the item is one of the user's test items
    targets: Csr  # the test items
    seen_counts: Tensor  # how many items each user has had already, which may not be listed
    degrees: Tensor  # for each item of the graph, its users in training
    graph: Graph  # the training graph
    target_ranks: Tensor | None = None  # see `Metric.needs_ranks`

    def __len__(self) -> int:
        return len(self.users)

    @cached_property
    def test_counts(self) -> Tensor:
        """How many test items each user has. It is at least one."""
        return self.targets.lengths().long()

    @cached_property
    def hit_counts(self) -> Tensor:
        return self.hits.sum(1)

    @cached_property
    def ranks(self) -> Tensor:
        """1, 2, 3 and so on for the columns, as float64."""
        return torch.arange(1, self.hits.shape[1] + 1, device=self.hits.device).double()

    @cached_property
    def list_counts(self) -> Tensor:
        """For each item of the graph, how many of these lists hold it."""
        return torch.bincount(self.items.flatten() + 1, minlength=len(self.degrees) + 1)[1:]

    def look_up(self, values: pd.Series | Tensor) -> Tensor:
        """Each listed item's value, `[user, rank]`, and 0 past the end of a list.

        A Series is indexed by item id, and gives NaN for an item that it lacks. A tensor has a
        value for each item of the graph, as `degrees` has.
        """
        if isinstance(values, pd.Series):
            rows = Vocabulary.given("The Series' index", values.index).find(self.graph.ids("items"))
            values = torch.from_numpy(np.append(values.to_numpy(float), np.nan)[rows])
        padded = torch.cat([values, values.new_zeros(1)])  # item -1 finds the last
        return padded.to(self.items.device).take(self.items)

    def cut(self, k: int) -> Self:
        """The first k of each list."""
        return replace(self, k=k, items=self.items[:, :k], hits=self.hits[:, :k])
