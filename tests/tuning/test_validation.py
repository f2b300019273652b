import pandas as pd
import pytest

from graphrec_torch import Diffusion, Graph, Recommender
from graphrec_torch.evaluation import Holdout, LeaveLastOut, Metric, RandomSplit, TimeSplit
from graphrec_torch.tuning.tilt import TiltedSplit
from graphrec_torch.tuning.validation import Validation
from tests.tuning.logs import pairs, topical_log

LOG = topical_log()


def cut(data=LOG, split=None, sample=1000, metric="recall@5", seed=0):
    return Validation.of(data, Recommender(device="cpu"), split, Metric.parse(metric), sample, seed)


def held_pairs(fold):
    users = fold.graph.users[fold.users[fold.targets.owners()].numpy()]
    return set(zip(users, fold.graph.items[fold.targets.columns.numpy()], strict=True))


@pytest.mark.parametrize("split", [RandomSplit(0.2), TimeSplit(share=0.2), LeaveLastOut()], ids=str)
def test_a_small_log_is_cut_three_times_and_no_cut_trains_on_its_own_pairs(split):
    folds = cut(split=split).folds
    assert len({frozenset(held_pairs(fold)) for fold in folds}) == 3
    for fold in folds:
        assert held_pairs(fold) <= pairs(LOG) - pairs(fold.train)


def test_only_the_sampled_users_give_up_rows():
    (fold,) = cut(split=RandomSplit(0.3), sample=20).folds
    assert len(fold.users) == 20
    assert pairs(LOG) - pairs(fold.train) == held_pairs(fold)


def test_a_sample_after_a_cut_in_time_still_sees_no_later_row():
    (fold,) = cut(split=TimeSplit(share=0.2), sample=20).folds
    assert fold.train["timestamp"].max() < LOG["timestamp"].quantile(0.801)


def test_the_default_is_by_time_only_where_enough_users_return():
    busy = topical_log(users=600, rows=6000)
    assert isinstance(cut(busy).split, TimeSplit)
    assert isinstance(cut(busy.drop(columns="timestamp")).split, TiltedSplit)
    assert isinstance(cut(busy.assign(timestamp=busy["timestamp"][0])).split, TiltedSplit)
    assert isinstance(cut(LOG).split, TiltedSplit)


def test_a_graph_is_validated_like_the_log_that_it_came_from():
    from_log = cut(LOG, RandomSplit()).measure(Diffusion())
    assert cut(Graph.from_log(LOG), RandomSplit()).measure(Diffusion()) == pytest.approx(from_log)


def test_the_measure_is_the_mean_over_cuts_seeded_in_a_row():
    holdouts = [Holdout.of(LOG, RandomSplit(seed=seed)) for seed in (5, 6, 7)]
    expected = sum(one.measure(Diffusion(), "ndcg@5")["ndcg@5"] for one in holdouts) / 3
    found = cut(split=RandomSplit(), metric="ndcg@5", seed=5).measure(Diffusion())
    assert found == pytest.approx(expected)


def test_a_tilted_cut_holds_out_pairs_by_their_items_degree_and_keeps_each_whole():
    # Ten items with 1,024 users each and as many pairs again with degree 1: half the chance.
    users = list(range(1024)) * 10
    items = [row // 1024 for row in range(10240)] + list(range(10, 10250))
    log = pd.concat([pd.DataFrame({"user_id": users * 2, "item_id": items})] * 2)
    train, held = TiltedSplit(0.5)(log)
    assert len(train) + len(held) == len(log)
    assert not pairs(train) & pairs(held)
    shares = (held["item_id"] < 10).value_counts() / 20480
    assert (shares[True], shares[False]) == pytest.approx((0.5, 0.25), abs=0.02)
