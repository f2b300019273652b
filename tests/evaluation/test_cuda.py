"""Evaluation on a GPU against the CPU's, which the other files check by independent means."""

import pytest
from pandas.testing import assert_frame_equal

from graphrec_torch import GFCF, ChebyCF, Recommender
from graphrec_torch.evaluation import LeaveLastOut, RandomSplit, TimeSplit, evaluate
from tests.cases import needs_gpu
from tests.tuning.logs import untied_log

pytestmark = needs_gpu
LOG = untied_log()
NAMES = "popular", "diffusion", "tripartite", "user_cf", "coview", "adsorption", "hybrid", "rp3beta"


def assert_as_on_the_cpu(*arguments, **options):
    found, expected = (
        evaluate(*arguments, device=device, weights="weight", **options)
        for device in ("cuda", "cpu")
    )
    assert_frame_equal(found.to_frame(), expected.to_frame(), atol=1e-4)
    assert_frame_equal(found.curves(), expected.curves(), atol=1e-4)


def test_every_metric_of_every_algorithm_is_the_cpus(launches):
    algorithms = [*NAMES, GFCF(rank=5), ChebyCF(order=3, rank=5), "blend"]
    assert_as_on_the_cpu(algorithms, LOG, RandomSplit(0.3))
    assert launches


@pytest.mark.parametrize(
    "options",
    [
        {"test": TimeSplit(share=0.3), "clicks": (2, 8)},
        {"test": LeaveLastOut(), "block_size": 17},
        {"test": LOG[:100].assign(item_id=LOG["item_id"] + 20, user_id=LOG["user_id"] + 9)},
        {"repeats": 2, "sample": 20},
    ],
    ids=["time", "last", "unknown ids", "repeats"],
)
def test_every_split_and_choice_of_users_is_the_cpus(options):
    assert_as_on_the_cpu(["popular", "diffusion"], LOG, **options)


def test_a_table_of_lists_measures_as_on_the_cpu():
    train, test = RandomSplit(0.3)(LOG)
    table = Recommender("hybrid", "cpu").fit(train).recommend(k=50)
    assert_as_on_the_cpu([table, "diffusion"], train, test)
