import numpy as np
import pytest

from graphrec_torch.benchmark.agreement import AGREEMENT, TopK, disagreement


def agree(items, scores, reference):
    """Beside the user in question stand one with far higher scores and one with no list."""

    def among_others(items, scores):
        ranks = np.arange(len(items))
        return TopK(
            np.array([ranks, items, ranks * 0 - 1]),
            np.array([900 - ranks, scores, ranks * 0], np.float32),
        )

    return disagreement(among_others(items, scores), among_others(*reference)) <= AGREEMENT


DISTINCT = [7, 5, 6, 8], [4, 3, 2, 1]
TIED_INSIDE = [7, 5, 6, 8], [4, 4, 2, 1]
TIED_AT_THE_CUT = [7, 5, 6, 8], [4, 2, 2, 2]
SHORT = [7, 5, -1, -1], [4, 3, 0, 0]


@pytest.mark.parametrize(
    ("items", "scores", "reference"),
    [
        pytest.param([7, 5, 6], [4.00001, 3, 2], DISTINCT, id="rounding"),
        pytest.param([5, 7, 6], [4.00001, 4, 2], TIED_INSIDE, id="a tie in another order"),
        pytest.param([7, 9, 8], [4, 2, 2], TIED_AT_THE_CUT, id="others of a tie at the cut"),
        pytest.param([7, 5, 7], [4, 3, 0], SHORT, id="any item in an unused place"),
    ],
)
def test_lists_that_agree(items, scores, reference):
    assert agree(items, scores, reference)


@pytest.mark.parametrize(
    ("items", "scores", "reference"),
    [
        pytest.param([7, 5, 6], [4, 3, 2.002], DISTINCT, id="a wrong score"),
        pytest.param([7, 5, 6], [4, 3, np.nan], DISTINCT, id="no number"),
        pytest.param([7, 5, -1], [4, 3, 0], DISTINCT, id="a missing item"),
        pytest.param([5, 7, 6], [4, 3, 2], DISTINCT, id="swapped items"),
        pytest.param([7, 5, 9], [4, 3, 2], DISTINCT, id="a wrong last item"),
        pytest.param([7, 9, 6], [4, 4, 2], TIED_INSIDE, id="a stranger in a tie above the cut"),
        pytest.param([7, 5, 5], [4, 2, 2], TIED_AT_THE_CUT, id="an item twice"),
        pytest.param([7, 5, -1], [4, 2, 2], TIED_AT_THE_CUT, id="a score without an item"),
        pytest.param([7, 9, -1], [4, 3, 0], SHORT, id="a wrong end of a short list"),
    ],
)
def test_lists_that_differ(items, scores, reference):
    assert not agree(items, scores, reference)
