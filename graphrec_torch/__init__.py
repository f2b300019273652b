"""Fast, exact, training-free graph recommenders on PyTorch."""

from graphrec_torch.algorithms import (
    GFCF,
    Adsorption,
    Algorithm,
    Attributes,
    Blend,
    ChebyCF,
    CoView,
    Diffusion,
    Hybrid,
    Neighbors,
    Popular,
    Recent,
    RP3Beta,
    Trained,
    Transitions,
    Trending,
    Tripartite,
    UserCF,
)
from graphrec_torch.data.catalog import read_catalog
from graphrec_torch.data.datasets import load_dataset
from graphrec_torch.data.log import read_ids, read_log, read_titles
from graphrec_torch.engine.dask.cluster import Cluster
from graphrec_torch.errors import InputError, UnknownIdError
from graphrec_torch.evaluation import evaluate, evaluate_search
from graphrec_torch.formula.hops import Hops
from graphrec_torch.formula.profile import ProfilePart
from graphrec_torch.formula.ranges import OneOf, Range, Space
from graphrec_torch.formula.search import Search
from graphrec_torch.graph.graph import Graph
from graphrec_torch.recommender import Recommender
from graphrec_torch.tuning import Auto, Choice, tune

__all__ = [
    "GFCF",
    "Adsorption",
    "Algorithm",
    "Attributes",
    "Auto",
    "Blend",
    "ChebyCF",
    "Choice",
    "Cluster",
    "CoView",
    "Diffusion",
    "Graph",
    "Hops",
    "Hybrid",
    "InputError",
    "Neighbors",
    "OneOf",
    "Popular",
    "ProfilePart",
    "RP3Beta",
    "Range",
    "Recent",
    "Recommender",
    "Search",
    "Space",
    "Trained",
    "Transitions",
    "Trending",
    "Tripartite",
    "UnknownIdError",
    "UserCF",
    "evaluate",
    "evaluate_search",
    "load_dataset",
    "read_catalog",
    "read_ids",
    "read_log",
    "read_titles",
    "tune",
]
