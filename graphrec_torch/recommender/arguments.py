"""The types of what a `Recommender` is given."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, TypedDict

import numpy as np

from graphrec_torch.data.foreign import TableLike
from graphrec_torch.engine.settings import Workers
from graphrec_torch.formula.search import Search
from graphrec_torch.graph.edges import Matrix
from graphrec_torch.graph.graph import Graph
from graphrec_torch.output.files import PathLike

Id = str | int | np.integer
Ids: TypeAlias = Id | Iterable[Id] | TableLike  # a table of one column
# A mapping's key type is invariant, so naming it would refuse a dict[str, float].
WeightedIds: TypeAlias = Ids | Mapping[Any, float]
Exclusions: TypeAlias = Ids | Mapping[Any, Ids] | TableLike
Where: TypeAlias = Mapping[str, Ids]  # from an attribute, such as brand, to one value or several
Data: TypeAlias = TableLike | Graph | Matrix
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
    history: TableLike | PathLike | None
    items: WeightedIds | None
    where: Where | None
    exclude: Exclusions | None
    exclude_seen: bool
    unknown: str
    fill: str | None


class SimilarOptions(TypedDict, total=False):
    allowed: WeightedIds | None
    where: Where | None
    exclude: Exclusions | None
    unknown: str
    fill: str | None


class SearchOptions(SimilarOptions, total=False):
    user: Id | None
    settings: Search


class RelatedOptions(TypedDict, total=False):
    exclude: Exclusions | None
    min_users: int
    settings: Search


class SuggestOptions(TypedDict, total=False):
    exclude: Exclusions | None
    unknown: str
    min_users: int
