"""A method cut to each input's best targets, and what a saved model keeps of costly work."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from graphrec_torch import (
    GFCF,
    Auto,
    Blend,
    CoView,
    Diffusion,
    InputError,
    Neighbors,
    Recommender,
    RP3Beta,
    Tripartite,
)
from graphrec_torch.algorithms import coview, neighbors
from graphrec_torch.formula import eigensolver, spectrum
from graphrec_torch.recommender import storage
from graphrec_torch.tuning import pruning
from tests import literal
from tests.cases import assert_scores, graphs, random_graph, search_log
from tests.tuning.logs import topical_log

BASES = [
    Diffusion(),
    Diffusion(-0.5, -0.9),
    RP3Beta(),
    Tripartite(),
    Blend(["hybrid", "tripartite"]),
]


@given(graphs(), st.sampled_from(BASES), st.integers(1, 13))
def test_each_input_keeps_its_best_other_targets(graph, base, n):
    whole = base.operator(graph.to(torch.float64)).to_dense().numpy()
    if base.name != "tripartite":
        np.fill_diagonal(whole, 0)
    cut, limit = (
        Neighbors(base, n).operator(graph).to_dense().numpy(),
        1e-5 * np.abs(whole).max() + 1e-6,
    )
    best = -np.sort(-whole.clip(0))[:, :n]
    np.testing.assert_allclose(-np.sort(-cut)[:, :n], best, atol=limit)
    np.testing.assert_allclose(cut[cut != 0], whole[cut != 0], atol=limit)
    assert (cut != 0).sum(1).max() <= n


def test_of_equal_targets_the_popular_one_stays():
    log = pd.DataFrame({"user_id": [1, 1, 1, 2], "item_id": ["a", "b", "c", "c"]})
    found = Recommender(Neighbors(n=1)).fit(log).recommend_for(["a"])
    assert found["item_id"].tolist() == ["c"]


def test_a_base_must_be_linear():
    with pytest.raises(InputError, match="linear base"):
        Recommender(Neighbors("user_cf")).fit(search_log())


def test_real_recall_survives_the_cut(data_folder):
    from graphrec_torch import evaluate, load_dataset

    found = evaluate("neighbors", load_dataset("gowalla"), k=20, metrics="recall")
    assert found["neighbors"]["recall@20"] == pytest.approx(0.1863, abs=0.0002)


def test_auto_takes_the_cut_where_it_is_as_good(monkeypatch):
    monkeypatch.setattr(pruning, "FEWEST_ITEMS", 0)
    log = topical_log().drop(columns=["timestamp", "query"])
    table = Auto(trials=5).resolve(log).table  # its 90 items all stay, so nothing is lost
    assert table["algorithm"][0] == Neighbors(table["algorithm"][1])


def never(*_):
    raise AssertionError("It was derived again.")


@pytest.mark.parametrize("algorithm", [GFCF(5), Neighbors(GFCF(5), 4), CoView(top_n=4)], ids=str)
def test_loading_derives_nothing_again(algorithm, device, tmp_path, monkeypatch):
    model = Recommender(algorithm, "cpu").fit(search_log())
    model.save(tmp_path / "model")
    for module, name in ((spectrum, "_decompose"), (neighbors, "nearest"), (coview, "nearest")):
        monkeypatch.setattr(module, name, never)
    Recommender.load(tmp_path / "model", device).save(tmp_path / "again")
    assert_frame_equal(Recommender.load(tmp_path / "again", "cpu").recommend(), model.recommend())


@pytest.mark.parametrize(
    "spoil",
    [
        lambda name, array: array + 1000 if name.endswith("indices") else array[:-1],
        lambda name, array: array[::-1].copy() if name.endswith("indptr") else array * np.nan,
    ],
)
@pytest.mark.parametrize("algorithm", [GFCF(5), Neighbors(n=4)], ids=str)
def test_arrays_that_do_not_fit_are_derived_again(algorithm, spoil, tmp_path):
    model, file = Recommender(algorithm, "cpu").fit(search_log()), tmp_path / "model"
    model.save(file)
    graph, config, arrays = storage.load(file)
    assert arrays
    storage.save(file, graph, config, {name: spoil(name, array) for name, array in arrays.items()})
    assert_frame_equal(Recommender.load(file, "cpu").recommend(), model.recommend())


@pytest.mark.parametrize("algorithm", [Neighbors(n=4), CoView(top_n=4)], ids=str)
def test_a_sound_matrix_with_too_few_rows_is_derived_again(algorithm, tmp_path):
    model, file = Recommender(algorithm, "cpu").fit(search_log()), tmp_path / "model"
    model.save(file)
    graph, config, arrays = storage.load(file)
    (indptr,) = (array for name, array in arrays.items() if name.endswith("indptr"))
    cut = {n: a[:3] if a is indptr else a[: indptr[2]] for n, a in arrays.items()}
    storage.save(file, graph, config, cut)
    assert_frame_equal(Recommender.load(file, "cpu").recommend(), model.recommend())


@pytest.mark.parametrize("part", ["values", "spare"])
def test_a_spectrum_with_nan_in_any_part_is_derived_again(part, tmp_path, monkeypatch):
    monkeypatch.setattr(eigensolver, "DENSE", 0)
    model = Recommender(GFCF(3), "cpu").fit(random_graph(0, 300, 400, density=0.02))
    model.save(file := tmp_path / "model")
    graph, config, arrays = storage.load(file)
    storage.save(
        file, graph, config, {n: a * np.nan if n.endswith(part) else a for n, a in arrays.items()}
    )
    found = getattr(Recommender.load(file, "cpu").model.hops.memo[spectrum.Spectrum], part)
    assert found.numel() and found.isfinite().all()


@pytest.mark.parametrize("shape", [(300, 400), (400, 300)])
def test_an_update_starts_from_the_old_eigenvectors_and_finds_new_ones(shape, monkeypatch):
    monkeypatch.setattr(eigensolver, "DENSE", 0)
    users, items = random_graph(0, *shape, density=0.02).user_item.indices().numpy()
    log = pd.DataFrame({"user_id": users, "item_id": items})
    club = [(1000 + user, 1000 + item) for user in range(4) for item in range(4)] + [(1000, 0)]
    rounds, solve = [], eigensolver._falling_eigenpairs
    monkeypatch.setattr(eigensolver, "_falling_eigenpairs", lambda x: rounds.append(1) or solve(x))
    model = Recommender(GFCF(8), "cpu").fit(log[:-1])
    cold = len(rounds)
    model.partial_fit(log[-1:])
    assert len(rounds) - cold < cold
    model.partial_fit(pd.DataFrame(club, columns=log.columns))
    found = model.model.operator(model.graph.user_item).numpy()
    expected = literal.scores(GFCF(8), model.graph)
    assert np.abs(found - expected).max() < 2e-3 * expected.max()
    model.forget(users=[1000])
    fresh = Recommender(GFCF(8), "cpu").fit(model.graph)
    assert_scores(model.model.operator.to_dense(), fresh.model.operator.to_dense().numpy())
