"""The step that turns overlaps into shares of similarity, in torch's own operations."""

import torch
from torch import Tensor


def shares(x: Tensor, totals: Tensor, degrees: Tensor) -> Tensor:
    """Each positive entry over the smaller of its total and its degree, scaled to sum to 1.

    x is `[..., node, user]`, the totals are `[..., 1, user]`, and each node has a degree.
    """
    similar = _divided(x.relu(), torch.minimum(totals, degrees[:, None]))
    # A float32 sum would round by the number of nodes, unconnected ones included.
    return _divided(similar, similar.sum(-2, keepdim=True, dtype=torch.float64).to(x.dtype))


def _divided(numerator: Tensor, denominator: Tensor) -> Tensor:
    return numerator / torch.where(denominator > 0, denominator, torch.inf)
