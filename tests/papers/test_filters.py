"""The spectral filters with their published settings, against the published figures."""

import pytest

from graphrec_torch import GFCF, ChebyCF, load_dataset
from graphrec_torch.evaluation import Holdout

# Recall and NDCG at 20. The larger rank comes first, so that the smaller is a slice of it.
PUBLISHED = {
    "gowalla": {ChebyCF(): (0.1941, 0.1616), GFCF(): (0.1849, 0.1518)},
    "yelp2018": {GFCF(): (0.0697, 0.0571)},
}


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", PUBLISHED)
def test_recall_and_ndcg(data_folder, name):
    dataset = load_dataset(name)
    holdout = Holdout(dataset.log, dataset.test)
    for algorithm, expected in PUBLISHED[name].items():
        found = holdout.measure(algorithm, ["recall", "ndcg"], k=20)
        assert (found["recall@20"], found["ndcg@20"]) == pytest.approx(expected, abs=0.0002)
