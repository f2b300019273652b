import pytest

from graphrec_torch import GFCF, CoView, Diffusion, InputError, Recommender
from tests.cases import search_log

SETTINGS = {
    "min_count": lambda number: CoView(min_count=number),
    "rank": lambda number: GFCF(rank=number),
    "beta": lambda number: Diffusion(beta=number),
    "relatedness": lambda number: CoView(relatedness=number),
    "block_size": lambda number: Recommender(block_size=number),
}


@pytest.mark.parametrize("digits", [23, 400, 5000])
@pytest.mark.parametrize("name", SETTINGS)
def test_a_huge_number_gets_one_short_line(name, digits):
    with pytest.raises(InputError, match=f"^{name} must be .{{,90}}$"):
        SETTINGS[name](10**digits)


def test_the_largest_whole_number_works():
    assert Recommender(CoView(min_count=2**63 - 1)).fit(search_log()).recommend().empty
