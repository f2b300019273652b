"""Whether tilting a random validation part towards popular items helps to predict later clicks.

Each log loses its test rows first. Of the rest, each user's latest fifth is the future, and the
past loses its times. Two degree exponents are chosen on a random tenth of the past, and the table
has their recall@20 on the future, as a mean over seeds.

python benchmarks/tilt.py
"""

from dataclasses import dataclass
from itertools import product
from statistics import fmean

import numpy as np
import pandas as pd

from graphrec_torch import Algorithm, Hops, Recommender, load_dataset
from graphrec_torch.evaluation import Holdout, RandomSplit
from graphrec_torch.evaluation.protocols import default_split, own_test
from graphrec_torch.operators import Operator

LOGS = ["amazon-beauty", "diginetica-sessions", "movietweetings", "online-retail", "ml-100k"]
TILTS, SEEDS, METRIC, USERS = (0, 0.1, 0.2, 0.3), range(3), "recall@20", 8000


@dataclass(frozen=True)
class Exponents(Algorithm):
    source: float
    target: float

    def formula(self, hops: Hops) -> Operator:
        return hops.round_trip(self.source, 1, self.target)


GRID = [Exponents(*pair) for pair in product((0.4, 0.7, 1, 1.3), np.arange(-0.2, 0.85, 0.1))]


def past_and_future(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    dataset = load_dataset(name)
    train = (own_test(dataset) or default_split(dataset.log))(dataset.log)[0]
    train = train[train["liked"]] if "liked" in train else train
    pairs = train.dropna(subset=["user_id", "item_id"]).sort_values("timestamp", kind="stable")
    pairs = pairs.drop_duplicates(["user_id", "item_id"])
    late = pairs.groupby("user_id")["timestamp"].rank(method="min", pct=True) > 0.8
    return pairs.loc[~late, ["user_id", "item_id"]], pairs.loc[late, ["user_id", "item_id"]]


def results(holdout: Holdout) -> np.ndarray:
    sample = holdout.sample(USERS, 0)
    return np.array([sample.measure(variant, METRIC)[METRIC] for variant in GRID])


if __name__ == "__main__":
    recommender = Recommender(device="cpu")
    print("| Log |", " | ".join(f"Tilt {tilt}" for tilt in TILTS), "| Best possible |")
    print("|---|" + "--:|" * (len(TILTS) + 1))
    for name in LOGS:
        past, future = past_and_future(name)
        truth = results(Holdout(past, future, recommender))
        cells = [
            fmean(
                truth[results(Holdout.of(past, RandomSplit(seed=s, tilt=t), recommender)).argmax()]
                for s in SEEDS
            )
            for t in TILTS
        ]
        print(f"| {name} |", " | ".join(f"{c:.4f}" for c in [*cells, truth.max()]), "|", flush=True)
