"""What was costly to derive from a graph, on its way to a saved model or to the next graph."""

from collections.abc import Mapping

import numpy as np
import torch
import torch.nn.functional as F

from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.nearest import kept_arrays
from graphrec_torch.formula.spectrum import Spectrum, spectrum_arrays

# Change this with any formula whose results are saved, so that older ones are derived again.
EDITION = "1/"


def to_save(hops: Hops) -> dict[str, np.ndarray]:
    arrays = spectrum_arrays(hops) | kept_arrays(hops)
    return {
        EDITION + name: array.detach().cpu().contiguous().numpy() for name, array in arrays.items()
    }


def restore(hops: Hops, saved: Mapping[str, np.ndarray]) -> None:
    own = (name for name in saved if name.startswith(EDITION))
    hops.stored = {name.removeprefix(EDITION): torch.from_numpy(saved[name]) for name in own}


def hand_on(earlier: Hops, later: Hops) -> None:
    """Let the later graph's eigenvectors start from the earlier one's. New items have zeros."""
    if (found := earlier.memo.get(Spectrum)) is not None:
        rows = torch.from_numpy(earlier.graph.find("items", later.graph.ids("items")))
        vectors = F.pad(torch.cat([found.vectors, found.spare], 1), (0, 0, 0, 1))
        later.start = vectors[rows.to(vectors.device)]
