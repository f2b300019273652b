"""The types of what a `Recommender` is given."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from graphrec_torch.engine.settings import Workers
from graphrec_torch.graph.edges import Matrix
from graphrec_torch.graph.graph import Graph

Id = str | int | np.integer
Ids = Id | Iterable[Id]
# A mapping's key type is invariant, so naming it would refuse a dict[str, float].
WeightedIds = Ids | Mapping[Any, float]
Exclusions: TypeAlias = Ids | Mapping[Any, Ids] | pd.DataFrame
Data: TypeAlias = pd.DataFrame | Graph | Matrix
Progress = Callable[[int, int], object]  # takes the work done, and its total


class SettingsOptions(TypedDict, total=False):
    """The fields of the engine's `Settings`."""

    backend: str
    memory: int | str | None
    block_size: int | None
    threads: int | None
    side: str
    cluster: Workers | None


class RecommendOptions(TypedDict, total=False):
    items: WeightedIds | None
    exclude: Exclusions | None
    exclude_seen: bool
    unknown: str
    fill: str | None


class SimilarOptions(TypedDict, total=False):
    allowed: WeightedIds | None
    unknown: str


class SuggestOptions(TypedDict, total=False):
    unknown: str
    min_users: int
