import pandas as pd
import pytest
import yaml
from pandas.testing import assert_frame_equal

from graphrec_torch import Diffusion, Recommender
from tests.cli.shell import succeed

LOG = "data.path=clicks.csv"


def swept(*words):
    return list(yaml.safe_load_all(succeed("--multirun", "--cfg", *words)))


def test_every_combination_runs_and_writes_its_own_file(clicks, folder):
    shown = succeed("-m", LOG, "algo.beta=0,-0.8", "k=range(1,3)", "output=top.parquet")
    files = sorted(folder.glob("top*"))
    for file, (beta, k) in zip(files, [(0, 1), (0, 2), (-0.8, 1), (-0.8, 2)], strict=True):
        expected = Recommender(Diffusion(beta=beta)).fit(clicks).recommend(k=k)
        assert_frame_equal(pd.read_parquet(file), expected)
        assert f"algo.beta={beta} k={k}, with output={file.name}" in shown


def test_runs_with_the_same_values_stay_apart():
    assert len({run["output"] for run in swept("k=1,1", "output=top.csv")}) == 2


def test_a_folder_gets_a_folder_for_each_run(clicks, folder):
    succeed("-m", LOG, "algo=popular,diffusion", "output=top/")
    done = sorted(file.parent.name for file in folder.glob("top/*/_SUCCESS"))
    assert done == ["1-algo_popular", "2-algo_diffusion"]


def test_each_fit_saves_its_own_model(clicks, folder):
    succeed("-m", "task=fit", LOG, "algo.beta=0,-1", "model=m")
    assert [Recommender.load(path).algorithm.beta for path in sorted(folder.glob("m-*"))] == [0, -1]


@pytest.mark.parametrize(
    ("word", "key", "expected"),
    [
        ("algo=glob(*p*,exclude=[a*,t*])", "name", ["popular", "rp3beta"]),
        ("algo.beta=choice(0,1)", "beta", [0, 1]),
        ("algo.beta=range(0,1,0.5)", "beta", [0, 0.5]),
        ("data.path=007,1e3", "path", ["007", "1e3"]),
        ("data.path='a,b',c", "path", ["a,b", "c"]),
        ("data.path=is,there.csv", "path", ["is,there.csv"]),
        ("data.separator=,", "separator", [","]),
    ],
)
def test_sweep_syntax(folder, word, key, expected):
    (folder / "is,there.csv").touch()
    assert [run[word[:4]][key] for run in swept(word)] == expected


def test_a_list_is_one_value():
    runs = swept("algo=blend", "algo.weights=[1,2],[2,1]", "users=[007,7]")
    assert [run["algo"]["weights"] for run in runs] == [[1, 2], [2, 1]]
    assert [run["users"] for run in runs] == [["007", "7"]] * 2
