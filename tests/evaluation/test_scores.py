"""Outside scores, against a ranking in plain Python."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse, stats

from graphrec_torch import Diffusion, Graph, InputError, Recommender, evaluate
from graphrec_torch.evaluation import Holdout, RandomSplit, Scores
from graphrec_torch.evaluation.ranking import BYTES_PER_SCORE

USERS, ITEMS, K = 9, 14, 4
RNG = np.random.default_rng(0)
SIDE = RNG.choice(3, (USERS, ITEMS), p=[0.55, 0.3, 0.15])
TRAIN, TEST = sparse.csr_array(SIDE == 1), sparse.csr_array(SIDE == 2)
# Small whole numbers give many exact ties. Every score is negative.
LEFT, RIGHT = RNG.integers(1, 3, (USERS, 2)).astype(float), -RNG.integers(1, 3, (ITEMS, 2)) * 1.0
SCORES = LEFT @ RIGHT.T
USER_IDS = np.array([f"u{n}" for n in RNG.permutation(USERS)])
ITEM_IDS = np.arange(ITEMS) * 10 + 5
METRICS = ["mrr", "recall", "ranking_score"]


def literal(scores):
    degrees, mrr, recall, shares = (SIDE == 1).sum(0), [], [], []
    for row, side in zip(scores, SIDE, strict=True):
        if 1 in side and 2 in side:
            unseen = np.flatnonzero(side != 1)
            best = sorted(unseen, key=lambda item, row=row: (-row[item], -degrees[item], item))[:K]
            hits = [r for r, item in enumerate(best, 1) if side[item] == 2 and row[item] > -np.inf]
            mrr.append(1 / hits[0] if hits else 0)
            recall.append(len(hits) / (side == 2).sum())
            shares += list(stats.rankdata(-row[unseen])[side[unseen] == 2] / len(unseen))
    return pytest.approx([np.mean(mrr), np.mean(recall), np.mean(shares)])


def measured(scores, train=TRAIN, test=TEST, device="cpu", **settings):
    found = evaluate(scores, train, test, k=K, metrics=METRICS, device=device, **settings)
    return list(found.to_dict().values())[:3]


def log_of(matrix, users=USER_IDS, items=ITEM_IDS):
    rows, columns = matrix.nonzero()
    return pd.DataFrame({"user_id": users[rows], "item_id": items[columns]})


LOGS = log_of(TRAIN), log_of(TEST)
FORMS = {
    "array": SCORES,
    "integers": SCORES.astype(int),
    "half": torch.tensor(SCORES, dtype=torch.bfloat16, requires_grad=True),
    "scipy": sparse.coo_matrix(SCORES),
    "torch sparse": torch.tensor(SCORES).to_sparse(),
    "factors": (LEFT, torch.tensor(RIGHT).float()),
    "frame": pd.DataFrame(SCORES),
    "numpy function": lambda rows: LEFT[rows] @ RIGHT.T,
    "sparse function": lambda rows: sparse.csr_array(SCORES)[rows.numpy()],
    "module": torch.nn.Embedding.from_pretrained(torch.tensor(SCORES).float()),
}


@pytest.mark.parametrize("block_size", [1, 4])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_ranked_by_score_then_popularity(form, block_size):
    before = SCORES.copy()
    assert measured(FORMS[form], block_size=block_size) == literal(SCORES)
    assert np.array_equal(SCORES, before)


def test_every_device_ranks_alike(device):
    assert measured(SCORES.astype("float32"), device=device) == literal(SCORES)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_minus_infinity_is_never_listed_and_ranks_last(dtype):
    scores = np.where(np.arange(ITEMS) % 4, -np.inf, SCORES).astype(dtype)
    assert measured(scores) == literal(scores)


def test_float64_scores_are_not_rounded_into_ties():
    assert measured(1e12 + SCORES) == literal(SCORES)


def test_what_a_sparse_matrix_leaves_out_scores_zero():
    scores = np.where(SCORES < -4, 0, SCORES + 3.5)
    assert measured(sparse.csr_array(scores)) == literal(scores)


def test_ids_say_which_row_and_column_is_which():
    frame = pd.DataFrame(SCORES, USER_IDS, ITEM_IDS).iloc[::-1, ::-1]
    function = Scores(lambda rows: frame.to_numpy()[rows], users=frame.index, items=frame.columns)
    assert measured(frame, *LOGS) == literal(SCORES)
    assert measured(function, *LOGS) == literal(SCORES)


def test_a_graphs_positions_hold_though_further_edges_add_nodes():
    graph = Graph(TRAIN, users=sorted(USER_IDS), items=ITEM_IDS)
    friends = {"user_user": pd.DataFrame({"from": ["a"], "to": ["u1"]})}
    assert measured(SCORES, graph, edges=friends) == literal(SCORES)


def test_ids_that_are_row_numbers_need_not_be_given():
    logs = [log_of(side, np.arange(USERS), np.arange(ITEMS) * 2) for side in (TRAIN, TEST)]
    spread = SCORES.repeat(2, 1)[:, :-1]
    assert measured(spread, *logs) == literal(SCORES)
    assert measured(lambda rows: spread[rows], *logs) == literal(SCORES)


def test_an_algorithms_own_scores_measure_as_it_does():
    scores = Diffusion().operator(Graph(TRAIN))(torch.tensor(TRAIN.toarray()).float())
    found = evaluate(["diffusion", scores.where(scores > 0, -torch.inf)], TRAIN, TEST, device="cpu")
    assert found.to_frame().iloc[1].tolist() == pytest.approx(found.to_frame().iloc[0].tolist())
    assert found.record()["algorithms"]["matrix"] == {"name": "matrix", "shape": [USERS, ITEMS]}


def test_a_trained_operator_measures_as_its_algorithm_also_with_items_new_in_the_test():
    train, test = LOGS[0], pd.concat([LOGS[1], LOGS[1][:1].assign(item_id=999)])
    layer = Diffusion(beta=-0.5).operator(Graph.from_log(train), learnable="beta")
    found = evaluate([layer, torch.compile(layer, backend="eager")], train, test, device="cpu")
    expected = evaluate(Diffusion(beta=-0.5), train, test, device="cpu").to_dict()
    assert found["trained"] == pytest.approx(expected)
    assert found["trained #2"]["ndcg@10_diff"] == 0
    assert found.record()["algorithms"]["trained"]["source"]["name"] == "diffusion"
    with pytest.raises(InputError, match="one split"):
        evaluate(layer, train, repeats=2)


def test_a_module_is_scored_without_dropout_and_left_as_it_was():
    model = torch.nn.Sequential(FORMS["module"], torch.nn.Dropout(0.9)).train()
    assert measured(model) == literal(SCORES)
    assert model[1].training


def test_blocks_keep_to_the_memory_budget():
    sizes = []

    def score(rows):
        sizes.append(len(rows))
        return SCORES[rows]

    recommender = Recommender(device="cpu", memory=3 * ITEMS * BYTES_PER_SCORE)
    Holdout(TRAIN, TEST, recommender).measure(score)
    assert max(sizes) == 3


FROM_ONE = [log_of(side, np.arange(USERS) + 1, np.arange(ITEMS)) for side in (TRAIN, TEST)]


@pytest.mark.parametrize(
    ("scores", "data", "cause"),
    [
        (SCORES.T, (), "Rows must be users"),
        (SCORES[:, :-1], (), "which columns"),
        (np.zeros((USERS + 1, ITEMS)), (), "which rows"),
        (SCORES[0], (), "two dimensions"),
        (SCORES.astype(complex), (), "real numbers"),
        (np.zeros((ITEMS, ITEMS)), (), "square"),
        ((RIGHT, LEFT), (), "Rows must be users"),
        ((LEFT, RIGHT.T), (), "users × d and items × d"),
        (lambda rows: SCORES[rows].T, (), "a row for each"),
        (lambda rows: SCORES, (), "a row for each"),
        (lambda rows: pd.DataFrame(SCORES[rows]), (), "not a DataFrame"),
        (np.where(SCORES.min() == SCORES, np.nan, SCORES), (), "NaN for the user"),
        (SCORES, LOGS, "users=ids"),
        (SCORES, FROM_ONE, "users=ids"),
        (lambda rows: SCORES[rows], FROM_ONE, "users=ids"),
        (pd.DataFrame(SCORES), FROM_ONE, "users=ids"),
        (pd.DataFrame(SCORES, USER_IDS, ITEM_IDS).T, LOGS, "no row for"),
        (pd.DataFrame(SCORES, USER_IDS, ITEM_IDS).iloc[:, 3:], LOGS, "no column for"),
        (pd.DataFrame({"who": ["u1"], "what": [5]}), LOGS, "user_id and item_id"),
    ],
)
def test_scores_that_could_be_misread_are_refused(scores, data, cause):
    with pytest.raises(InputError, match=cause):
        measured(scores, *data)


def test_a_square_matrix_is_taken_once_its_rows_are_said_to_be_users():
    data = TRAIN[:, :USERS], TEST[:, :USERS]
    square = SCORES[:, :USERS]
    assert measured(Scores(square), *data) == measured(lambda rows: square[rows], *data)


def test_ids_must_be_as_many_as_the_rows():
    with pytest.raises(InputError, match="14 ids in users="):
        Scores(SCORES, users=ITEM_IDS)


def test_scores_belong_to_the_split_that_they_were_trained_on():
    with pytest.raises(InputError, match="one split"):
        evaluate(SCORES, TRAIN, RandomSplit(), repeats=2)
    with pytest.warns(UserWarning, match="too good"):
        evaluate(SCORES, TRAIN)
