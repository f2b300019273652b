"""Factors multiply the items' scores before the best are chosen."""

import numpy as np
import pytest
import torch

from graphrec_torch.engine import Engine, Settings
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Sparse
from tests.cases import PATHS

USERS, ITEMS = 20, 45


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize(
    ("inputs", "side"), [(7, "user"), (7, "item"), (1, "user")], ids=["user", "item", "shared"]
)
def test_lists_are_the_best_of_scores_times_factors(path, inputs, side):
    backend, device = path
    rng = np.random.default_rng(0)  # small whole numbers, so that ties are many and exact
    matrix, profiles = rng.integers(0, 4, (inputs, ITEMS)), rng.integers(0, 3, (USERS, inputs))
    factors, popularity = rng.choice([0, 0.25, 1, 8], ITEMS), rng.integers(0, 5, ITEMS)
    barred = rng.random((USERS, ITEMS)) < np.linspace(0, 1, USERS)[:, None]

    def on_device(array):
        return torch.tensor(array, dtype=torch.float32).to(device)

    operator = Sparse(on_device(matrix).to_sparse())
    engine = Engine(operator, on_device(popularity), Settings(backend, side=side))
    rows, excluded = (Csr.from_coo(on_device(each).to_sparse()) for each in (profiles, barred))
    (found,) = engine.top_k(rows, 6, excluded, on_device(factors))

    scores = profiles @ matrix * factors * ~barred
    best = np.array([np.lexsort((-popularity, -row))[:6] for row in scores])
    expected = np.take_along_axis(scores, best, 1)
    np.testing.assert_array_equal(found.scores.cpu(), expected)
    np.testing.assert_array_equal(found.items.cpu(), np.where(expected > 0, best, -1))
