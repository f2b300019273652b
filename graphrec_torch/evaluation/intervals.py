"""Paired intervals, which tell a difference between two algorithms from noise."""

import math
from collections.abc import Sequence

import numpy as np

from graphrec_torch.evaluation.metrics import Estimate

CONFIDENCE = 0.95


def paired_margin(ours: Sequence[Estimate], theirs: Sequence[Estimate]) -> float | None:
    """Half the width of Student's interval for the difference, or None where there is none.

    Each side has an estimate for each split. Several splits are paired split by split, and a
    single one user by user.
    """
    if len(ours) > 1:
        differences = np.array([a.value - b.value for a, b in zip(ours, theirs, strict=True)])
    else:
        first, second = ours[0].influence(), theirs[0].influence()
        if first is None or second is None or len(first) < 2:
            return None
        differences = (first - second) * len(first)
    error = differences.std(ddof=1) / math.sqrt(len(differences))
    return float(student_bound(len(differences) - 1) * error)


def student_bound(freedom: int) -> float:
    """The t that holds `CONFIDENCE` of Student's distribution between -t and t."""
    # With t = √ν tan θ, the density is cos^(ν-1) θ, which is smooth and has a finite range.
    angles = np.linspace(0, min(math.pi / 2, 12 / math.sqrt(freedom)), 20_001)
    mass = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(CONFIDENCE * mass[-1], mass, angles[1:]))
