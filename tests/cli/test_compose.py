import dataclasses

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from graphrec_torch import Algorithm, Diffusion, Popular, Tripartite
from graphrec_torch.cli import build
from graphrec_torch.cli.compose import configure, groups
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.values import read_value
from graphrec_torch.data.datasets import DATASETS
from graphrec_torch.recommender.listing import PART_SIZE
from tests.cli.shell import succeed

KINDS = [
    kind
    for kind in Algorithm.__subclasses__()
    if kind.__module__.startswith("graphrec_torch") and kind.name != "trained"
]
AWKWARD = ["007", "1e3", "${x}", "a b", "a,b", "a=b", "[a]", "(a)", "é~&#;", "it's", "???", "a\\"]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_an_algorithms_file_has_the_defaults_of_its_class(kind):
    config = configure({"algo": kind.name})
    assert build.algorithm(config) == kind()
    assert set(config.algo.to_dict()) == {"name", *(f.name for f in dataclasses.fields(kind))}


def test_each_named_set_is_an_option():
    assert [configure({"data": name}).data.name for name in groups()["data"]] == sorted(DATASETS)


@pytest.mark.parametrize("task", ["recommend", "similar", "suggest"])
def test_parts_are_as_large_as_from_python(task):
    assert configure({"task": task}).part_size == PART_SIZE


@pytest.mark.parametrize("text", AWKWARD)
def test_paths_columns_and_ids_stay_as_typed(text):
    keys = ("data.path", "data.user", "output", "model", "user", "item")
    config = configure({"task": "explain"} | dict.fromkeys(keys, text))
    found = (
        config.data.path,
        config.data.user,
        config.output,
        config.model,
        config.user,
        config.item,
    )
    assert set(found) == {text}


@given(st.lists(st.text(st.characters(exclude_characters='"'), min_size=1)))
def test_any_ids_go_into_a_list_in_quotes(ids):
    assert read_value("users", "[" + ", ".join(f'"{each}"' for each in ids) + "]") == ids


def test_a_list_of_ids_needs_no_quotes():
    ids = ["007", "7", "1e3", "null", "true", "${x}", "a b", "it's", "x=[1]"]
    assert configure({"users": f"[{','.join(ids)}]"}).users == ids


def test_null_unsets_a_path_unless_a_file_has_that_name(folder):
    assert configure({"data.path": "null"}).data.path is None
    (folder / "null").touch()
    assert configure({"data.path": "null"}).data.path == "null"


def test_hydras_own_spellings_work():
    shown = yaml.safe_load(
        succeed("--cfg", "job", "+k=3", "k=4", "data.path='a,b.csv'", "seed=${k}")
    )
    assert (shown["k"], shown["seed"], shown["data"]["path"]) == (4, 4, "a,b.csv")


def test_one_run_leaves_the_defaults_of_the_next_alone():
    configure({"algo.beta": "-1", "data.path": "x"})
    config = configure({})
    assert (config.algo.beta, config.data.path) == (0, None)


def test_a_list_of_algorithms_takes_names_and_mappings():
    algos = read_value("algos", "[popular,diffusion,{name:tripartite,alpha:0.3}]")
    expected = [Popular(), Diffusion(), Tripartite(alpha=0.3)]
    assert build.algorithms(Config({"algos": algos}, ["algos"])) == expected
