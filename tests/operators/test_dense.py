"""A dense items × items matrix as an algorithm's formula."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from graphrec_torch import Graph, InputError, Recommender
from graphrec_torch.algorithms import Algorithm
from graphrec_torch.operators import Dense, Diagonal, Identity

RNG = np.random.default_rng(0)  # small whole numbers, so that ties are many and exact
CLICKS, B = RNG.random((20, 45)) < 0.2, RNG.integers(-2, 3, (45, 45)).astype(float)
D = RNG.integers(1, 3, 45).astype(float)
FORMS = {
    "alone": (lambda b, d: b, B),
    "scaled": (lambda b, d: d @ b.T @ d * 2, 2 * D[:, None] * B.T * D),
    "in a sum": (lambda b, d: b @ b + Identity(45, b.anchor), B @ B + np.eye(45)),
}


class FixedMatrix(Algorithm):
    form: str = "alone"

    def formula(self, hops):
        return FORMS[self.form][0](Dense(B).to(hops.like), Diagonal(hops.like.new_tensor(D)))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("side", ["auto", "item"])
def test_lists_and_explanations_follow_the_matrix(form, side, device):
    model = Recommender(FixedMatrix(form), device, side=side).fit(Graph(CLICKS))
    matrix, found = FORMS[form][1], model.recommend(k=4)
    for user, row in enumerate(CLICKS @ matrix * ~CLICKS):
        best = [item for item in np.lexsort((-CLICKS.sum(0), -row))[:4] if row[item] > 0]
        assert found[found.user_id == user].item_id.tolist() == best
        assert found[found.user_id == user].score.tolist() == row[best].tolist()
    shares = {item: share for item, share in enumerate(CLICKS[3] * matrix[:, 5]) if share}
    assert dict(model.explain(3, 5).to_numpy()) == shares


def test_the_plan_needs_no_room_for_a_copy():
    class Wide(Algorithm):
        def formula(self, hops):
            return Dense(torch.ones(1000, 1000))

    model = Recommender(Wide(), "cpu", memory="1MiB").fit(torch.eye(1000)[:50])
    assert model.recommend(k=1).score.tolist() == [1] * 50


def test_an_inverse_is_laid_out_by_row_and_a_parameter_is_kept():
    inverse = torch.linalg.inv(torch.tensor(B))
    assert Dense(inverse).weight.is_contiguous()
    assert_close(Dense(inverse).to_dense(), inverse)
    assert Dense(parameter := torch.nn.Parameter(inverse)).weight is parameter


@pytest.mark.parametrize("wrong", [torch.ones(3), torch.eye(2).long(), torch.eye(2).to_sparse()])
def test_anything_but_a_dense_matrix_of_floats_is_refused(wrong):
    with pytest.raises(InputError, match="Dense takes"):
        Dense(wrong)
