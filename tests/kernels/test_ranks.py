import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from graphrec_torch.kernels.csr import Csr
from graphrec_torch.kernels.ranks import average_ranks, ranks_by_sorting


@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 70))
def test_ranks_are_average_ranks_among_the_items_not_excluded(seed, users, items):
    rng = np.random.default_rng(seed)
    scores, kind = rng.integers(-2, 3, (users, items)), rng.integers(0, 3, (users, items))
    ranks = rankdata(np.where(kind == 0, np.inf, -scores), axis=1)
    excluded, targets = (Csr.from_coo(torch.tensor(kind == n).float().to_sparse()) for n in (0, 1))
    scores = torch.tensor(scores).float()
    assert average_ranks(scores, targets, excluded, 2).tolist() == list(ranks[kind == 1])
    assert ranks_by_sorting(scores, targets).tolist() == list(ranks[kind == 1])
