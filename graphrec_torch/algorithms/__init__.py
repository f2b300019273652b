"""One file a method. Each is a frozen set of parameters and a formula over the operators."""

from graphrec_torch.algorithms.adsorption import Adsorption
from graphrec_torch.algorithms.attributes import Attributes
from graphrec_torch.algorithms.blend import Blend
from graphrec_torch.algorithms.chebycf import ChebyCF
from graphrec_torch.algorithms.coview import CoView
from graphrec_torch.algorithms.diffusion import Diffusion
from graphrec_torch.algorithms.gfcf import GFCF
from graphrec_torch.algorithms.hybrid import Hybrid
from graphrec_torch.algorithms.neighbors import Neighbors
from graphrec_torch.algorithms.popular import Popular
from graphrec_torch.algorithms.recent import Recent
from graphrec_torch.algorithms.rp3beta import RP3Beta
from graphrec_torch.algorithms.trained import Trained
from graphrec_torch.algorithms.transitions import Transitions
from graphrec_torch.algorithms.trending import Trending
from graphrec_torch.algorithms.tripartite import Tripartite
from graphrec_torch.algorithms.user_cf import UserCF
from graphrec_torch.formula.algorithm import Algorithm

__all__ = [
    "GFCF",
    "Adsorption",
    "Algorithm",
    "Attributes",
    "Blend",
    "ChebyCF",
    "CoView",
    "Diffusion",
    "Hybrid",
    "Neighbors",
    "Popular",
    "RP3Beta",
    "Recent",
    "Trained",
    "Transitions",
    "Trending",
    "Tripartite",
    "UserCF",
]
