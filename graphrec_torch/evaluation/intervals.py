"""Estimates and their paired intervals, which tell a gain from noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A metric's value. Where it is a sum or a mean over users, also its parts.

    The value is `sum(amounts) / sum(weights)`, with one amount and one weight for each user.
    """

    value: float
    amounts: np.ndarray | None = None
    weights: np.ndarray | None = None

    @classmethod
    def ratio(cls, amounts: Tensor, weights: Tensor) -> "Estimate":
        above, below = (part.double().cpu().numpy() for part in (amounts, weights))
        return cls(float(above.sum() / (below.sum() or 1)), above, below)

    @classmethod
    def mean(cls, amounts: Tensor) -> "Estimate":
        return cls.ratio(amounts, torch.ones_like(amounts))

    @classmethod
    def total(cls, counts: Tensor) -> "Estimate":
        amounts = counts.cpu().numpy()
        return cls(amounts.sum().item(), amounts, np.full(len(amounts), 1 / len(amounts)))

    def influence(self) -> np.ndarray | None:
        """How far each user pulls the value, to first order. Their variances add up."""
        if self.amounts is None or self.weights is None:
            return None
        return (self.amounts - self.value * self.weights) / (self.weights.sum() or 1)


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
