"""A stand-in for the future, where a log cannot be cut by time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphrec_torch.evaluation.splits import Parts, RandomSplit, codes

TILT = 0.1


@dataclass(frozen=True)
class TiltedSplit(RandomSplit):
    """Holds out random pairs, each with a chance in proportion to its item's degree^TILT.

    Clicks come in bursts. A plain random cut leaves the rest of a burst in the history, which makes
    rare items easier to predict than they will be, so a search marks popular items down too far.
    `share` is the chance for the most popular item.
    """

    share: float = 0.15

    def __call__(self, log: pd.DataFrame) -> Parts:
        train, held = super().__call__(log)
        both = pd.concat([train, held])
        users, items = codes(both["user_id"]), codes(both["item_id"]) + 1  # 0 is for no item
        width = items.max() + 1
        pairs, pair_of_row = np.unique(users * width + items, return_inverse=True)
        degrees = np.bincount(pairs % width)
        chances = (degrees / degrees[1:].max()) ** TILT
        drawn = np.random.default_rng([self.seed, 1]).random(len(pairs)) < chances[pairs % width]
        stays_out = drawn[pair_of_row[len(train) :]]
        if not stays_out.any():
            return train, held
        return pd.concat([train, held[~stays_out]]), held[stays_out]

    def __str__(self) -> str:
        return f"random pairs, tilted towards popular items, seed {self.seed}"
