"""The forms that a space may take, and the variants that come of them."""

import numpy as np
import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from graphrec_torch import (
    GFCF,
    Adsorption,
    Algorithm,
    ChebyCF,
    Choice,
    CoView,
    Diffusion,
    Graph,
    Hops,
    Hybrid,
    InputError,
    OneOf,
    Range,
    RP3Beta,
    Tripartite,
    tune,
)
from graphrec_torch.evaluation import Metric
from graphrec_torch.tuning.spaces import SearchSpace
from tests.tuning.logs import topical_log


class Wrapper(Algorithm):
    space = {"scale": (1, 2)}  # noqa: RUF012

    base: Algorithm = Diffusion()
    scale: float = 1
    label: str = ""

    def formula(self, hops):
        return self.scale * self.base.formula(hops)


@pytest.mark.parametrize(
    ("start", "name", "entry", "expected"),
    [
        (Hybrid(), "lam", (0, 1), [0.0, 0.5, 1.0]),
        (Hybrid(), "lam", (1e-5, 3e-5), [1e-5, 2e-5, 3e-5]),
        (Hybrid(), "lam", [0.2, 0.9], [0.2, 0.9, 0.9]),
        (Hybrid(), "lam", np.array([0.1, 0.2, 0.3]), [0.1, 0.2, 0.3]),
        (Hybrid(), "lam", {"low": 0.01, "high": 1, "log": True}, [0.01, 0.1, 1.0]),
        (Wrapper(), "scale", (1, 2), [1.0, 1.5, 2.0]),
        (Adsorption(), "rounds", (1, 3), [1, 2, 3]),
        (Adsorption(), "rounds", range(1, 4), [1, 2, 3]),
        (CoView(), "top_n", Range(1, 1e2, log=True), [1, 10, 100]),
        (CoView(), "top_n", OneOf([5, None]), [5, None, None]),
    ],
    ids=str,
)
def test_each_form_gives_its_values(start, name, entry, expected):
    space = SearchSpace.of(start, {name: entry})
    found = [getattr(space.at([fraction]), name) for fraction in (0, 0.5, 1)]
    assert list(map(repr, found)) == list(map(repr, expected))


@pytest.mark.parametrize(
    ("space", "named"),
    [
        ({"scal": (0, 1)}, "wrapper has no parameter scal. It has: base, scale, label"),
        ({"base.lam": (0, 1)}, "diffusion has no parameter lam. It has: beta, a"),
        ({"scale.beta": (0, 1)}, "The scale of wrapper is no algorithm"),
        ({"base.beta": (0, 9)}, "Cannot search base.beta of wrapper. beta must be"),
        ({"scale": (2, 1)}, "high must be"),
        ({"scale": (1, 2, 3)}, "choices as a list"),
        ({"scale": {"min": 1, "max": 2}}, "a mapping of low, high"),
        ({"scale": {"low": 0, "high": 2, "log": True}}, "must start above 0"),
        ({"scale": []}, "cannot be empty"),
        ({"scale": 2}, "Give a range"),
        (["scale"], "A space maps parameters"),
        ({}, "wrapper has no search space"),
    ],
    ids=str,
)
def test_a_wrong_space_is_refused_before_the_data_is_read(space, named):
    with pytest.raises(InputError, match=named):
        tune(Wrapper, None, space=space)


def test_a_wrapper_brings_the_space_and_the_needs_of_its_base():
    space = SearchSpace.of(Wrapper(RP3Beta()))
    assert space.at([1, 0, 1]) == Wrapper(RP3Beta(alpha=0, beta=1), scale=2)
    assert Wrapper(Tripartite()).needs_queries
    assert Wrapper(GFCF(rank=7)).eigenvectors == 7


def test_a_nested_parameter_is_searched_and_the_others_stay():
    start = Wrapper(RP3Beta(alpha=0.9, beta=4), scale=3)
    choice = tune(start, topical_log(), space={"base.beta": [0.2]}, trials=2, sample=50)
    assert choice.algorithm == Wrapper(RP3Beta(alpha=0.9, beta=0.2), scale=3)


def test_the_costliest_variant_may_be_anywhere_in_a_list():
    space = SearchSpace.of(ChebyCF(), {"rank": [4, 16, 8], "order": [9, 2]})
    assert space.costliest(Hops(Graph(np.eye(3)))) == ChebyCF(order=9, rank=16)


@pytest.mark.parametrize("label", ["a", "7d", "", "1e3", "null", "a, b", "it's", "c:\\", "\\'é"])
def test_hydra_reads_the_overrides_as_the_same_algorithm(label):
    algorithm = Wrapper(Wrapper(CoView(), label=label), 1e-5, label)
    overrides = Choice(algorithm, pd.DataFrame(), "", {}, Metric.parse("recall")).overrides
    name, *others = OverridesParser.create().parse_overrides(overrides)
    values = {one.key_or_group.removeprefix("algo."): one.value() for one in others}
    assert Algorithm.from_config({"name": name.value()} | values) == algorithm
