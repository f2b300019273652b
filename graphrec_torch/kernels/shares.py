"""The step of `operators.shares.Shares`, in torch's own operations."""

import torch
from torch import Tensor


def shares(x: Tensor, degrees: Tensor, totals: Tensor) -> Tensor:
    """For x of `[..., node, user]`, a degree for each node, and totals of `[..., 1, user]`."""
    similar = _divided(x.relu(), torch.minimum(totals, degrees[:, None]))
    # A float32 sum would round by the number of nodes, unconnected ones included.
    return _divided(similar, similar.sum(-2, keepdim=True, dtype=torch.float64).to(x.dtype))


def _divided(numerator: Tensor, denominator: Tensor) -> Tensor:
    return numerator / torch.where(denominator > 0, denominator, torch.inf)
