"""Which row and which column of outside scores belong to each user and item. Nothing is guessed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.scores import Scores
from graphrec_torch.graph.graph import Graph
from graphrec_torch.graph.vocabulary import Vocabulary

_AXES = {"users": "row", "items": "column"}


@dataclass(frozen=True)
class KnownIds:
    """The ids of the training and the test data by layer. Only a graph's order is the user's."""

    train: Mapping[str, Vocabulary]
    test: Mapping[str, Vocabulary]
    has_positions: bool

    def find(self, scores: Scores, layer: str, graph: Graph, needed: Tensor) -> Tensor:
        """The scores' row or column for each node of a layer, or -1 for one that is not needed."""
        ids = scores.ids[layer] if layer in scores.ids else self._implied(scores, layer)
        found = torch.from_numpy(ids.find(graph.ids(layer)))
        if len(missing := needed.cpu()[found[needed.cpu()] < 0]):
            raise InputError(
                f"{scores} has no {_AXES[layer]} for {len(missing):,} {layer} of the training "
                f"data, such as {graph.ids(layer)[int(missing[0])].as_py()!r}. Its rows must be "
                "users and its columns items, under the data's own ids."
            )
        return found

    def _implied(self, scores: Scores, layer: str) -> Vocabulary:
        """The ids of an axis that was given none: the graph's, or else the numbers themselves."""
        size, ids = scores.shape[layer == "items"], self.train[layer]
        by_position, is_numbered = self.has_positions and scores.by_position, _is_numbered(ids)
        if size in (None, len(ids)) and (by_position or is_numbered):
            return ids
        if is_numbered or not by_position:
            both = ids.union(self.test[layer])[0]
            numbers = Vocabulary(range(size or len(both)))
            found = numbers.find(both.array)
            if found.min() >= 0 and found.max() == len(numbers) - 1:
                return numbers
        axis = _AXES[layer]
        raise InputError(
            f"Cannot tell which {axis}s of {scores} belong to the {len(ids):,} {layer} of the "
            f"training data. Rows must be users, and columns items. If they are, give each "
            f"{axis}'s id, as in Scores(..., {layer}=ids)."
        )


def _is_numbered(ids: Vocabulary) -> bool:
    return np.array_equal(Vocabulary(range(len(ids))).find(ids.array), np.arange(len(ids)))
