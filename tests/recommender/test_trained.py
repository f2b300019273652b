"""A trained operator is served as it was trained."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from torch import nn
from torch.nn.utils.parametrize import register_parametrization

from graphrec_torch import (
    GFCF,
    Adsorption,
    Algorithm,
    Blend,
    Diffusion,
    Graph,
    InputError,
    Recommender,
    Trained,
    Tripartite,
    UserCF,
)
from graphrec_torch.evaluation.holdout import Holdout
from graphrec_torch.operators import Chebyshev, Dense, Identity, LowRank, Sparse
from tests.cases import assert_scores, search_log

LOG = search_log(users=14, items=11, queries=6, rows=60)
GRAPH = Graph.from_log(LOG)
R, Q = GRAPH.user_item.to_dense(), GRAPH.user_query.to_dense()
USERS, ITEMS = R.shape
LIVE_QUERIES = Q * (GRAPH.query_item.to_dense().sum(1) > 0)


def parameter(*shape):
    return nn.Parameter(torch.randn(shape, generator=torch.Generator().manual_seed(len(shape))))


def shares(rows):
    return rows / rows.sum(1, keepdim=True).clamp(min=1e-9)


def stepped(layer):
    generator = torch.Generator().manual_seed(0)
    for tensor in layer.parameters():
        tensor.data += 0.2 * torch.rand(tensor.shape, generator=generator).to(tensor)
    return layer


def filtered():
    clicks = Sparse(GRAPH.user_item, learnable=True)
    square = clicks.T.normalized() @ clicks.normalized() - 0.1 * Dense(parameter(ITEMS, ITEMS))
    return Chebyshev(square, parameter(4)) + Identity(ITEMS)


# A layer, and the rows that it is trained on.
LAYERS = {
    "numbers": (lambda: Diffusion().operator(GRAPH, ("beta", "a")), R),
    "weights": (lambda: Diffusion(a=-0.5).operator(GRAPH, ("beta", "weights")), R),
    "adsorption": (lambda: Adsorption().operator(GRAPH, "inject"), shares(R)),
    "eigenvectors": (lambda: GFCF(rank=3).operator(GRAPH, "alpha"), R),
    "tripartite": (
        lambda: Tripartite().operator(GRAPH, ("alpha", "weights")),
        shares(LIVE_QUERIES),
    ),
    "dense": (lambda: Dense(parameter(ITEMS, ITEMS)), R),
    "composed": (filtered, R),
    "embeddings": (lambda: LowRank(parameter(USERS, 3), parameter(ITEMS, 3)), torch.eye(USERS)),
    "queries": (lambda: Sparse(GRAPH.query_item, learnable=True), Q),
    "nonlinear": (lambda: UserCF().operator(GRAPH, "weights"), torch.cat([R, torch.eye(USERS)], 1)),
}
LINEAR = [name for name in LAYERS if name != "nonlinear"]


def trained(name):
    make, rows = LAYERS[name]
    layer = stepped(make())
    return layer, layer(rows).detach().numpy()


def all_scores(model):
    users, items = model.graph.users, model.graph.items
    found = model.score(users.repeat(len(items)), np.tile(items, len(users)))
    return found["score"].to_numpy().reshape(len(users), len(items))


@pytest.mark.parametrize("name", LAYERS)
def test_a_model_keeps_the_scores_that_the_layer_had_at_the_fit(name):
    layer = LAYERS[name][0]()
    model = Recommender(layer, "cpu")
    expected = stepped(layer)(LAYERS[name][1]).detach().numpy()
    state = copy.deepcopy(layer.state_dict())
    model.fit(LOG)
    torch.testing.assert_close(layer.state_dict(), state, rtol=0, atol=0)
    assert all(tensor.requires_grad for tensor in layer.parameters())
    assert all(module.training for module in layer.modules())
    stepped(layer)
    assert_scores(all_scores(model), expected)


@pytest.mark.parametrize("name", ["weights", "embeddings", "nonlinear"])
def test_it_is_served_on_any_device_and_stays_on_its_own(name, device):
    for home, served in (device, "cpu"), ("cpu", device):
        layer, expected = trained(name)
        assert_scores(all_scores(Recommender(layer.to(home), served).fit(GRAPH)), expected)
        assert {tensor.device.type for tensor in layer.parameters()} == {home}


@pytest.mark.parametrize("name", LAYERS)
def test_items_that_only_a_test_set_has_score_zero(name):
    layer, expected = trained(name)
    wider = GRAPH.with_items(Graph(torch.eye(2), items=["a", "b"]).ids("items"))
    found = all_scores(Recommender(layer, "cpu").fit(wider))
    assert_scores(found, np.pad(expected, ((0, 0), (0, 2))))


def test_a_holdout_measures_it_as_the_algorithm_that_it_equals():
    train, test = LOG[:45], pd.concat([LOG[45:], LOG[:1].assign(item_id="new")])
    layer = stepped(Diffusion().operator(Graph.from_log(train), "beta"))
    holdout = Holdout(train, test, Recommender(device="cpu"))
    expected = holdout.measure(Diffusion(layer.beta.item()), "recall@3")
    assert holdout.measure(layer, "recall@3").to_dict() == expected.to_dict()


@pytest.mark.parametrize("name", LINEAR)
def test_a_saved_model_scores_and_explains_alike(name, tmp_path):
    layer, expected = trained(name)
    (model := Recommender(layer, "cpu").fit(GRAPH)).save(tmp_path / "model")
    loaded = Recommender.load(tmp_path / "model", "cpu")
    assert_scores(all_scores(loaded), expected)
    assert loaded.algorithm.config() == model.algorithm.config()
    user, item = np.unravel_index(expected.argmax(), expected.shape)
    terms = (LAYERS[name][1][user] * layer.to_dense()[:, item]).detach().numpy()
    found = loaded.explain(GRAPH.users[user], GRAPH.items[item])["contribution"]
    assert_scores(found, np.sort(terms[terms != 0])[::-1])


def test_what_needs_its_code_is_not_saved_but_its_lists_are(tmp_path):
    model = Recommender(trained("nonlinear")[0], "cpu").fit(GRAPH)
    with pytest.raises(InputError, match="state_dict"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    assert model.recommendations().write(f"{tmp_path}/parts/").lists == USERS


def test_a_blend_takes_layers_and_is_saved_with_them(tmp_path):
    (dense, _), (embeddings, by_user) = trained("dense"), trained("embeddings")
    Recommender(Blend((dense, embeddings), (2, 3)), "cpu").fit(GRAPH).save(tmp_path / "model")
    expected = 2 * (shares(R) @ dense.weight).detach().numpy() + 3 * by_user
    assert_scores(all_scores(Recommender.load(tmp_path / "model", "cpu")), expected)


@pytest.mark.parametrize("name", ["dense", "tripartite", "embeddings"])
def test_similar_items(name, tmp_path):
    layer, _ = trained(name)
    if name == "tripartite":
        weighted = {
            key: torch.sparse_coo_tensor(
                edges.indices(), getattr(layer, key).data, edges.shape, check_invariants=True
            )
            for key, edges in GRAPH.edge_sets.items()
        }
        same = Recommender(Tripartite(alpha=layer.alpha.item()), "cpu").fit(Graph(**weighted))
        matrix = same.model.similar.operator.to_dense()
    elif name == "embeddings":
        matrix = torch.cosine_similarity(layer.right[:, None], layer.right, dim=2)
    else:
        matrix = layer.weight
    expected = matrix.detach().clone().fill_diagonal_(0).relu().numpy()
    Recommender(layer, "cpu").fit(GRAPH).save(tmp_path / "model")
    table = Recommender.load(tmp_path / "model", "cpu").similar_items(k=ITEMS)
    found = np.zeros_like(expected)
    found[GRAPH.find("items", table.source_item_id), GRAPH.find("items", table.item_id)] = (
        table.score
    )
    assert_scores(found, expected)


def test_a_visitor_needs_a_layer_that_starts_from_a_history():
    layer, _ = trained("queries")
    found = Recommender(layer, "cpu").fit(GRAPH).recommend_for(queries=[GRAPH.queries[0]], k=1)
    assert found["score"].item() == pytest.approx(layer.to_dense()[0].max().item())
    with pytest.raises(InputError, match="only the users of its graph"):
        Recommender(trained("embeddings")[0], "cpu").fit(GRAPH).recommend_for([GRAPH.items[0]])


@pytest.mark.parametrize("wrap", [lambda one: one, lambda one: Blend((one, "popular"))])
def test_learned_numbers_update_like_their_algorithm(wrap, tmp_path):
    layer = stepped(Diffusion().operator(Graph.from_log(LOG[:30]), ("beta", "a")))
    Recommender(wrap(layer), "cpu").fit(LOG[:30]).save(tmp_path / "model")
    updated = Recommender.load(tmp_path / "model", "cpu").partial_fit(LOG[30:])
    expected = wrap(Diffusion(layer.beta.item(), layer.a.item()))
    assert updated.algorithm == expected
    assert_frame_equal(updated.recommend(), Recommender(expected, "cpu").fit(LOG).recommend())


@pytest.mark.parametrize("name", ["weights", "dense", "out of range"])
def test_other_layers_refuse_new_rows(name):
    if name == "out of range":
        layer = stepped(Tripartite(alpha=1).operator(GRAPH, "alpha"))
    else:
        layer, _ = trained(name)
    model = Recommender(layer, "cpu").fit(GRAPH)
    before = model.model
    with pytest.raises(InputError, match="cannot take new rows"):
        model.partial_fit(LOG[:1])
    assert model.model is before


def test_another_graph_is_refused():
    layer, _ = trained("numbers")
    for other in Graph(R.flip(0)), Graph(2 * R), Graph.from_log(LOG[:40]):
        for given in layer, copy.deepcopy(layer), 2 * layer:
            with pytest.raises(InputError, match="built on another graph"):
                Recommender(given, "cpu").fit(other)
    with pytest.raises(InputError, match="scores 3 items"):
        Recommender(Dense(torch.eye(3)), "cpu").fit(GRAPH)
    with pytest.raises(InputError, match="no layer"):
        Recommender(trained("embeddings")[0], "cpu").fit(R[1:])


def test_an_ambiguous_width_needs_a_word():
    clicks, matrix = torch.eye(3).roll(1, 0), torch.arange(9.0).view(3, 3)
    with pytest.raises(InputError, match="users or the items"):
        Recommender(Dense(matrix), "cpu").fit(clicks)
    for inputs, expected in ("users", matrix), ("items", clicks @ matrix):
        model = Recommender(Trained(Dense(matrix), inputs), "cpu").fit(clicks)
        assert_scores(all_scores(model), expected.numpy())


def test_a_compiled_layer_is_served_without_its_dropout():
    layer, expected = trained("dense")
    register_parametrization(layer, "weight", nn.Dropout())
    model = Recommender(torch.compile(layer, backend="eager"), "cpu").fit(GRAPH)
    assert_scores(all_scores(model), expected)


@pytest.mark.parametrize(
    ("layer", "message"), [(nn.Linear(2, 2), "no operator"), (Dense(torch.eye(2) / 0), "NaN")]
)
def test_what_cannot_be_served_is_refused(layer, message):
    with pytest.raises(InputError, match=message):
        Algorithm.from_config(layer)
