"""Each method against its formula written literally, on every path through the engine."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from graphrec_torch import (
    GFCF,
    Adsorption,
    Algorithm,
    Blend,
    ChebyCF,
    CoView,
    Diffusion,
    Graph,
    Hybrid,
    InputError,
    Popular,
    Recommender,
    RP3Beta,
    Tripartite,
    UserCF,
)
from tests import literal
from tests.cases import PATHS, assert_scores, graphs, is_emulated, random_graph

share = st.sampled_from([0.0, 1.0]) | st.floats(0.01, 0.99)
METHODS = {
    "tripartite": st.builds(Tripartite, st.integers(1, 4), share),
    "diffusion": st.builds(Diffusion, st.floats(-2, 2), st.just(0) | st.floats(-0.9, 1)),
    "popular": st.just(Popular()),
    "user_cf": st.just(UserCF()),
    "adsorption": st.builds(Adsorption, share, st.integers(1, 4)),
    "hybrid": st.builds(Hybrid, share),
    "rp3beta": st.builds(RP3Beta, st.floats(0, 2), st.floats(-1, 1)),
    "gfcf": st.builds(GFCF, st.integers(0, 14), share),
    "chebycf": st.builds(
        ChebyCF,
        st.integers(1, 8),
        st.floats(0.5, 5),
        st.integers(0, 14),
        share,
        st.floats(-1, 1),
        st.none() | st.floats(-1, 1),
    ),
    "coview": st.builds(
        CoView,
        st.just("count"),
        st.integers(1, 3),
        st.none() | st.integers(1, 4),
        st.integers(1, 3),
    )
    | st.builds(CoView, st.sampled_from(["cosine", "product"]), st.integers(1, 2)),
}
METHODS["blend"] = st.builds(
    Blend,
    st.lists(st.one_of(*METHODS.values()), min_size=2, max_size=2),
    st.tuples(share, share),
)


def all_scores(algorithm, graph, backend="auto", device="cpu"):
    model = Recommender(algorithm, device, backend=backend).fit(graph).model
    return torch.cat([scores for _, scores in model.engine.scores(model.profiles(None))])


@pytest.mark.parametrize("path", PATHS)
@pytest.mark.parametrize("name", METHODS)
def test_scores_equal_the_literal_formula(name, path):
    @settings(max_examples=8 if is_emulated(path) else 40)
    @given(METHODS[name], graphs())
    def check(algorithm, graph):
        assert_scores(all_scores(algorithm, graph, *path), literal.scores(algorithm, graph))

    check()


@given(METHODS["tripartite"], graphs())
def test_tripartite_in_float64_equals_the_papers_loop_to_rounding(algorithm, graph):
    graph = graph.to(torch.float64)
    operator = algorithm.operator(graph)
    live = operator.to_dense().sum(1) > 0
    profiles = torch.tensor(literal.norm(literal.dense(graph, "user_query") * live.numpy()))
    expected = torch.tensor(literal.scores(algorithm, graph))
    torch.testing.assert_close(operator(profiles), expected, rtol=0, atol=1e-13)


@given(METHODS["diffusion"], graphs())
def test_diffusion_in_float64_is_the_transpose_of_the_papers_matrix(algorithm, graph):
    expected = torch.tensor(literal.item_matrix(algorithm, graph))
    actual = algorithm.operator(graph).double().to_dense()
    torch.testing.assert_close(actual, expected, rtol=1e-12, atol=1e-12)


def test_a_search_without_a_click_takes_no_share_of_the_profile():
    graph = Graph(torch.eye(2), torch.tensor([[1.0, 1], [0, 0]]), torch.tensor([[0.0, 1], [0, 0]]))
    assert all_scores(Tripartite(1), graph).tolist() == [[0, 1], [0, 0]]


def test_the_longest_walk_allowed_can_be_copied_and_run():
    import copy

    graph, algorithm = random_graph(3), Tripartite(30)
    operator = copy.deepcopy(algorithm.operator(graph))
    assert operator.T.shape == (7, 5)
    assert_scores(all_scores(algorithm, graph), literal.scores(algorithm, graph))


@given(st.one_of(*METHODS.values()))
def test_a_configuration_makes_the_same_algorithm(algorithm):
    assert Algorithm.from_config(algorithm.config()) == algorithm


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"name": "tripartite", "alpha": 2}, "alpha must be a finite number from 0 to 1"),
        ({"name": "tripartite", "iterations": -1}, "iterations must be a whole number from 1"),
        ({"name": "tripartite", "iterations": 1.5}, "iterations must be a whole number"),
        ({"name": "diffusion", "beta": float("nan")}, "beta must be a finite number"),
        ({"name": "diffusion", "bta": 1}, "no parameter bta. It has: beta, a"),
        ({"name": "difusion"}, "algo must be one of"),
        ({"name": "blend", "weights": [1]}, "a weight for each"),
        ({"name": "coview", "relatedness": "jaccard"}, "count, cosine, product"),
    ],
)
def test_a_wrong_parameter_is_named_with_its_range(config, named):
    with pytest.raises(InputError, match=named):
        Algorithm.from_config(config)


def test_tripartite_on_a_graph_without_queries_names_the_way_out():
    with pytest.raises(InputError, match="query column, or use algo=diffusion"):
        Tripartite().operator(Graph(torch.eye(2)))


def test_coview_refuses_a_matrix_that_outgrows_the_budget():
    everyone_has_everything = Graph(torch.ones(2, 600))
    with pytest.raises(InputError, match="Set top_n"):
        Recommender(CoView(hops=2), "cpu", memory="4MiB").fit(everyone_has_everything)
