import pytest

from graphrec_torch import InputError, Recommender
from graphrec_torch.evaluation import RandomSplit, evaluate, list_tables
from tests.evaluation.logs import pairs, timed_log

TRAIN, TEST = RandomSplit(0.3)(timed_log())
SMALL = pairs("a1 b1 b2 b3 c1"), pairs("a2 c2")


@pytest.mark.parametrize("order", ["rank", "score", None])
def test_a_table_of_our_own_lists_measures_as_the_algorithm_does(order, monkeypatch):
    monkeypatch.setattr(list_tables, "BLOCK_ENTRIES", 100)
    table = Recommender("popular").fit(TRAIN).recommend(k=50)
    if order:
        table = table.sample(frac=1, random_state=0)
    table = table[["user_id", "item_id", *([order] if order else [])]]
    expected = evaluate("popular", TRAIN, TEST).to_dict()
    del expected["ranking_score"]
    found = evaluate(table.rename(columns={"user_id": "userId"}), TRAIN, TEST)
    assert found.to_dict() == pytest.approx(expected)


@pytest.mark.parametrize(
    "columns",
    [
        {"prediction": [0.1, 0.9]},
        {"Predicted Rating": [0.1, 0.9]},
        {"rating": [0.1, 0.9]},
        {"rating": [5, 1], "prediction": [0.1, 0.9]},
        {"position": [2, 1], "price": [1, 2]},
    ],
    ids=str,
)
def test_the_usual_names_of_scores_and_ranks_order_the_lists(columns):
    assert evaluate(pairs("a3 a2", **columns), SMALL[0], pairs("a2"))["mrr@10"] == 1


def test_lists_that_end_too_soon_are_not_silently_compared_with_longer_ones():
    train, test = RandomSplit(0.3)(timed_log(items=90))
    table = Recommender("popular").fit(train).recommend(k=10)
    assert "hit_accumulation_diff" not in evaluate([table, "popular"], train, test)["popular"]
    with pytest.warns(UserWarning, match="end at rank 10, too soon for recall@20"):
        evaluate(table, train, test, metrics="recall@20")


def test_a_table_is_compared_with_an_algorithm_on_the_metrics_that_both_have():
    found = evaluate([pairs("a3 a2 c3 c2"), "diffusion"], *SMALL)
    assert (found["table"]["mrr@10"], found["diffusion"]["mrr@10_diff"]) == (0.5, 0.5)
    assert "ranking_score_diff" not in found["diffusion"]


def test_seen_unknown_and_repeated_items_hold_their_places_as_misses():
    with pytest.warns(UserWarning, match=r"without a list \(1\).*repeated items \(2\).*ing \(1\)"):
        found = evaluate(pairs("a1 a77 a2 a2 z2"), *SMALL)
    assert (found["users"], found["hits@10"], found["mrr@10"]) == (2, 1, pytest.approx(1 / 6))


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (pairs("x1"), {}, "own ids"),
        (pairs("a77"), {}, "own ids"),
        (pairs("a2 a3", rank=[1, None]), {}, "rank column"),
        (pairs("a2 a3", yhat=[1, 2]), {}, "numbers in yhat"),
        (pairs("a2 a3", yhat=[1, 2], rating=[5, 1]), {}, "numbers in yhat, rating"),
        (pairs("a2"), {"metrics": "ranking_score"}, "every item's score"),
    ],
)
def test_a_table_that_cannot_be_measured_is_refused(table, options, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(table, *SMALL, **options)


def test_a_table_cannot_be_measured_on_repeated_splits():
    with pytest.raises(InputError, match="one split"):
        evaluate(pairs("a2"), TRAIN, repeats=2)
