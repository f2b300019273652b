"""A hop of a single column, as degrees and forecasts need. The general hop is slow at that."""

import numpy as np
import torch
from torch import Tensor

from graphrec_torch.kernels.cpu.compiling import kernel
from graphrec_torch.kernels.cpu.lanes import at


def pull_vector(starts: Tensor, sources: Tensor, weights: Tensor | None, x: Tensor) -> Tensor:
    """The CSR matrix times the `[node, 1]` matrix x, summed in float64."""
    out, vector = np.empty(len(starts) - 1), x.detach().double().numpy().ravel()
    values = out[:0] if weights is None else weights.detach().double().numpy()
    _pull(starts.numpy(), sources.numpy(), values, vector, out)
    return torch.from_numpy(out[:, None]).to(x.dtype)


@kernel
def _pull(
    starts: np.ndarray, sources: np.ndarray, weights: np.ndarray, x: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(out)):
        total = 0.0
        for edge in range(starts[row], starts[row + 1]):
            total += at(x, at(sources, edge)) * (at(weights, edge) if len(weights) else 1.0)
        out[row] = total
