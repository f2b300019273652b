"""Fast, exact, training-free graph recommenders on PyTorch."""

from graphrec_torch.algorithms import (
    Adsorption,
    Algorithm,
    Blend,
    CoView,
    Diffusion,
    Hybrid,
    Popular,
    RP3Beta,
    Tripartite,
    UserCF,
)
from graphrec_torch.data.datasets import load_dataset
from graphrec_torch.data.graph import Graph
from graphrec_torch.data.log import read_ids, read_log, read_titles
from graphrec_torch.engine.cluster import Cluster
from graphrec_torch.errors import InputError, UnknownIdError
from graphrec_torch.recommender import Recommender

__all__ = [
    "Adsorption",
    "Algorithm",
    "Blend",
    "Cluster",
    "CoView",
    "Diffusion",
    "Graph",
    "Hybrid",
    "InputError",
    "Popular",
    "RP3Beta",
    "Recommender",
    "Tripartite",
    "UnknownIdError",
    "UserCF",
    "load_dataset",
    "read_ids",
    "read_log",
    "read_titles",
]
