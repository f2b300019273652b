"""A small log with enough structure for a search to find."""

import numpy as np
import pandas as pd

TUNABLE = [
    "diffusion",
    "tripartite",
    "hybrid",
    "rp3beta",
    "adsorption",
    "coview",
    "gfcf",
    "chebycf",
    "blend",
]


def topical_log(seed=0, users=120, rows=1800, topics=6):
    """Users mostly click within one topic of 15 items, and search for it by name."""
    rng = np.random.default_rng(seed)
    user = rng.integers(0, users, rows)
    topic = np.where(rng.random(rows) < 0.8, user % topics, rng.integers(0, topics, rows))
    return pd.DataFrame(
        {
            "user_id": user,
            "item_id": 15 * topic + (15 * rng.random(rows) ** 1.5).astype(int),
            "query": [f"topic {number}" for number in topic],
            "timestamp": pd.to_datetime(rng.permutation(rows), unit="h", utc=True),
        }
    )


def untied_log(users=60, rows=700):
    """With a `weight` column that leaves no equal scores, whose order rounding would decide."""
    log = topical_log(users=users, rows=rows, topics=3)
    return log.assign(weight=np.random.default_rng(0).uniform(1, 2, rows))


def pairs(log):
    return set(zip(log["user_id"], log["item_id"], strict=True))
