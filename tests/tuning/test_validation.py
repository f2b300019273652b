import pytest

from graphrec_torch import Diffusion, Graph, Recommender
from graphrec_torch.evaluation import (
    GivenTest,
    Holdout,
    LeaveLastOut,
    Metric,
    RandomSplit,
    TimeSplit,
)
from graphrec_torch.evaluation.data import rows_of
from graphrec_torch.tuning.folds import TrainingData
from graphrec_torch.tuning.validation import Validation
from tests.tuning.logs import pairs, topical_log

LOG = topical_log()


def cut(data=LOG, split=None, sample=1000, metric="recall@5", seed=0, **options):
    rows = TrainingData.of(data, Recommender(device="cpu", **options))
    return Validation.of(rows, split, Metric.parse(metric), sample, seed)


def edges_by_id(graph):
    found = {}
    for name, edges in graph.edge_sets.items():
        ends = zip(graph.parts.ends[name], edges.indices().numpy(), strict=True)
        ids = [graph.ids(layer).take(nodes).to_pylist() for layer, nodes in ends]
        found[name] = set(zip(*ids, edges.values().tolist(), strict=True))
    return found


def held_pairs(fold):
    users = fold.graph.users[fold.users[fold.targets.row_indices()].numpy()]
    return set(zip(users, fold.graph.items[fold.targets.indices.numpy()], strict=True))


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


@pytest.mark.parametrize("column", ["timestamp", "date", "Created At"])
def test_the_default_is_by_time_under_any_usual_name(column):
    assert cut(LOG.rename(columns={"timestamp": column}), sample=50).split == TimeSplit(share=0.1)


@pytest.mark.parametrize(
    ("log", "why"),
    [
        (LOG.drop(columns="timestamp"), "has no times"),
        (LOG.assign(timestamp=LOG["timestamp"][0]), "leaves no test rows"),
        (LOG.assign(timestamp=LOG["timestamp"].mask(LOG.index == 3)), "row 3"),
        (LOG, "users return"),
    ],
    ids=["no times", "one time", "a gap", "few users"],
)
def test_otherwise_the_default_is_random_and_says_why(log, why):
    validation = cut(log, seed=4)
    assert validation.split == RandomSplit(seed=4, tilt=0.1)
    assert why in str(validation)


@pytest.mark.parametrize("sample", [20, 1000])
@pytest.mark.parametrize("as_graph", [False, True])
def test_given_rows_are_one_cut_by_their_own_ids_and_never_trained_on(as_graph, sample):
    train, held = RandomSplit(0.2)(LOG.assign(item_id=LOG["item_id"] + 7))
    (fold,) = cut(Graph.from_log(train) if as_graph else train, GivenTest(held), sample).folds
    assert pairs(rows_of(fold.graph)) == pairs(train)
    assert held_pairs(fold) <= pairs(held)


@pytest.mark.parametrize(
    ("split", "weights"),
    [(RandomSplit(), None), (None, "count"), (LeaveLastOut(), "stars")],
    ids=str,
)
def test_a_graph_is_cut_like_the_log_that_it_came_from(split, weights):
    log = LOG.assign(stars=LOG.index % 5 + 1, liked=LOG.index % 7 > 0)
    log["item_id"] = log["item_id"].astype("Int64").mask(log.index % 11 == 0)
    log["query"] = log["query"].mask(log.index % 13 == 0)
    from_log = cut(log, split, sample=50, weights=weights)
    from_graph = cut(Graph.from_log(log, weights=weights), split, sample=50)
    assert str(from_graph) == str(from_log)
    for ours, theirs in zip(from_graph.folds, from_log.folds, strict=True):
        assert edges_by_id(ours.graph) == edges_by_id(theirs.graph)
        assert held_pairs(ours) == held_pairs(theirs)


def test_a_matrix_keeps_its_weights():
    graph = Graph.from_log(LOG, weights="count")
    found = cut(graph.to_scipy(), RandomSplit()).measure(Diffusion())
    assert found == pytest.approx(cut(LOG, RandomSplit(), weights="count").measure(Diffusion()))


def test_the_measure_is_the_mean_over_cuts_seeded_in_a_row():
    holdouts = [Holdout.of(LOG, RandomSplit(seed=seed)) for seed in (5, 6, 7)]
    expected = sum(one.measure(Diffusion(), "ndcg@5")["ndcg@5"] for one in holdouts) / 3
    found = cut(split=RandomSplit(seed=5), metric="ndcg@5").measure(Diffusion())
    assert found == pytest.approx(expected)
