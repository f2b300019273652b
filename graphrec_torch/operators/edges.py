"""The tensors of a sparse matrix, which a `Sparse` and its transpose share."""

import hashlib

from torch import Tensor, nn

from graphrec_torch.errors import InputError
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.kernels.hop import index_of
from graphrec_torch.operators.holding import Holder


class Edges(Holder):
    """A pattern by row and by column, and its weights. A binary matrix has no weights.

    `inverse` has the entry that each of the caller's edges went to, unless they came coalesced.
    """

    weight: Tensor | None

    def __init__(self, shape: tuple[int, int], index: list[Tensor], inverse: Tensor | None):
        super().__init__()
        self.shape, self.index, self.inverse = shape, index, inverse
        self.count = index[-1].shape[0]

    @classmethod
    def of(cls, by_row: Csr, inverse: Tensor | None = None) -> "Edges":
        edges = cls((len(by_row), by_row.width), index_of(by_row), inverse)
        edges.weight = by_row.values
        if isinstance(by_row.values, nn.Parameter):
            digest = hashlib.sha256(repr(edges.shape).encode())
            for part in by_row.indptr, by_row.indices:
                digest.update(part.cpu().numpy().data)
            edges.fingerprints["weight"] = digest.digest()
        return edges

    @property
    def weights(self) -> Tensor | None:
        weights = self.read("weight")
        if weights is not None:
            _require_one_each(weights, self.count)
        return weights

    def with_weights(self, weights: Tensor) -> "Edges":
        """The same pattern, neither copied nor sorted again, with other weights."""
        _require_one_each(weights, self.count)
        edges = Edges(self.shape, self.index, self.inverse)
        edges.hold("weight", weights)
        return edges

    def coalesced(self, edge_weight: Tensor) -> Tensor:
        """One weight for each entry, from one for each edge as the caller gave it."""
        if self.inverse is None:
            return edge_weight
        _require_one_each(edge_weight, self.inverse.shape[0])
        return edge_weight.new_zeros(self.count).index_add(0, self.inverse, edge_weight)


def _require_one_each(weights: Tensor, count: int) -> None:
    if weights.shape != (count,):
        raise InputError(f"{count:,} edges need one weight each, not shape {tuple(weights.shape)}.")
