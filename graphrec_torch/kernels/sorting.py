"""Orders of nodes, found on the device that holds them."""

import numpy as np
import torch
from torch import Tensor


def largest_first(counts: Tensor) -> Tensor:
    """The int32 indices that sort whole numbers downwards, keeping equal ones in their order."""
    if counts.is_cuda:
        return counts.int().argsort(descending=True, stable=True).int()
    # NumPy sorts plain numbers with SIMD, several times faster than any argsort.
    keys = -counts.numpy().astype(np.int64) << 32 | np.arange(len(counts))
    keys.sort()
    return torch.from_numpy(keys.astype(np.int32))
