import dataclasses

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from graphrec_torch import Algorithm, Auto, Diffusion, Popular, Tripartite
from graphrec_torch.cli import build
from graphrec_torch.cli.keys import options
from graphrec_torch.data.datasets import DATASETS
from graphrec_torch.recommender.listing import PART_SIZE
from tests.cli.shell import configured, succeed

KINDS = [
    kind
    for kind in Algorithm.__subclasses__()
    if kind.__module__.startswith("graphrec_torch") and kind.name != "trained"
]
AWKWARD = ["007", "1e3", "${x}", "a b", "a,b", "a=b", "[a]", "(a)", "é~&#;", "it's", "???", "a\\"]
AWKWARD += ["C:\\${x}", "a${b", "NO", "\\???"]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_an_algorithms_option_has_the_defaults_of_its_class(kind):
    config = configured(f"algo={kind.name}")
    assert build.algorithm(config) == kind()
    assert set(config.algo.to_dict()) == {"name", *(f.name for f in dataclasses.fields(kind))}


def test_auto_has_the_runs_k_and_seed():
    pytest.importorskip("optuna")
    assert build.algorithm(configured("algo=auto", "k=3", "seed=4")) == Auto(k=3, seed=4)
    assert build.algorithm(configured("algo=auto", "exclude_seen=false")) == Auto(
        exclude_seen=False
    )


def test_each_named_set_is_an_option():
    assert [configured(f"data={name}").data.name for name in options("data")] == sorted(DATASETS)


@pytest.mark.parametrize("task", ["recommend", "similar", "suggest"])
def test_parts_are_as_large_as_from_python(task):
    assert configured(f"task={task}").part_size == PART_SIZE


@pytest.mark.parametrize("text", AWKWARD)
def test_paths_columns_and_ids_stay_as_typed_also_when_saved(folder, text):
    keys = ("data.path", "data.user", "output", "model", "user", "item", "data.edges.user_user")
    words = "task=explain", *(f"{key}={text}" for key in keys)
    (folder / "saved.yaml").write_text(succeed("--cfg", *words), "utf-8")
    for config in configured(*words), configured("--config-name=saved"):
        data = config.data
        found = data.path, data.user, config.output, config.model, config.user, config.item
        assert {*found, data.edges.user_user} == {text}


@settings(max_examples=12)
@given(st.lists(st.text(st.characters(exclude_characters='"'), min_size=1)))
def test_any_ids_go_into_a_list_in_quotes(ids):
    assert configured("users=[" + ", ".join(f'"{each}"' for each in ids) + "]").users == ids


def test_a_list_of_ids_needs_no_quotes():
    ids = ["007", "7", "1e3", "null", "true", "${x}", "${k}", "a b", "it's", "x=[1]", "???"]
    assert configured(f"users=[{','.join(ids)}]").users == ids


def test_ids_in_a_yaml_file_need_no_quotes(folder):
    (folder / "job.yaml").write_text(
        "users: [007, 1e3, NO, null, 1_0, 12:30, '${x}']\nitems: 010\n"
        "data:\n  path: ${x}/1.10\n  query: false\nk: 0x10"
    )
    config = configured("--config-name=job")
    assert config.users == ["007", "1e3", "NO", "null", "1_0", "12:30", "${x}"]
    assert (config.items, config.data.path) == ("010", "${x}/1.10")
    assert (config.data.query, config.k) == (False, 16)


def test_null_unsets_a_path_unless_a_file_has_that_name(folder):
    assert configured("data.path=null").data.path is None
    (folder / "null").touch()
    assert configured("data.path=null").data.path == "null"


def test_hydras_own_spellings_work():
    shown = yaml.safe_load(
        succeed("--cfg", "job", "+k=3", "k=4", "data.path='a,b.csv'", "seed=${k}")
    )
    assert (shown["k"], shown["seed"], shown["data"]["path"]) == (4, 4, "a,b.csv")
    assert succeed("-c", "job", "-p", "algo", "algo=hybrid") == "name: hybrid\nlam: 0.5\n"
    assert configured("algo={name:hybrid,lam:0.1}", "experiment=null").algo.lam == 0.1
    assert "BasicLauncher" in succeed("--cfg", "hydra")


def test_a_path_may_quote_a_key(monkeypatch):
    monkeypatch.setenv("LOGS", "/logs")
    words = "data.path=${oc.env:LOGS}/a.csv", "output=${name}-${algo.name}-${k}.csv", "+name=top"
    config = configured(*words)
    assert (config.data.path, config.output) == ("/logs/a.csv", "top-diffusion-10.csv")
    assert "name" not in config.to_dict()


def test_one_run_leaves_the_defaults_of_the_next_alone():
    configured("algo.beta=-1", "data.path=x")
    config = configured()
    assert (config.algo.beta, config.data.path) == (0, None)


def test_a_list_of_algorithms_takes_names_and_mappings():
    config = configured("task=evaluate", "algos=[popular,diffusion,{name:tripartite,alpha:0.3}]")
    assert build.algorithms(config) == [Popular(), Diffusion(), Tripartite(alpha=0.3)]
