import logging

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from graphrec_torch import Diffusion, Recommender, evaluate
from tests.cli.shell import call, refusal, rows, shown, succeed
from tests.evaluation.logs import timed_log

LOG = "data.path=clicks.csv"


def swept(*words):
    return shown("--multirun", *words)


def test_every_combination_runs_and_writes_its_own_file(clicks, folder):
    printed = succeed("-m", LOG, "algo.beta=0,-0.8", "k=range(1,3)", "output=top.parquet")
    files = sorted(folder.glob("top*"))
    for file, (beta, k) in zip(files, [(0, 1), (0, 2), (-0.8, 1), (-0.8, 2)], strict=True):
        expected = Recommender(Diffusion(beta=beta)).fit(clicks).recommend(k=k)
        assert_frame_equal(pd.read_parquet(file), expected)
        assert f"algo.beta={beta} k={k}, with output={file.name}" in printed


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
        ("algo=glob([pop*,rp*,co*],exclude=c*)", "name", ["popular", "rp3beta"]),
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


def test_a_sweep_leaves_nothing_behind_and_logging_alone(clicks, folder):
    before = list(logging.root.handlers), logging.root.level
    result = call("-m", LOG, "k=1,2")
    assert (result.status, result.err, "HYDRA" in result.out) == (0, "", False)
    assert [file.name for file in folder.iterdir()] == ["clicks.csv"]
    assert (logging.root.handlers, logging.root.level) == before


def test_a_run_that_fails_ends_the_sweep_in_one_line(clicks, folder):
    assert "absent.csv" in refusal("-m", "data.path=absent.csv,clicks.csv", "output=top.csv")
    assert not list(folder.glob("top*"))


def test_outputs_that_differ_already_keep_their_names():
    runs = swept("k=1,2", "output=top-${k}.csv", "seed=${hydra:job.num}")
    assert [(run["output"], run["seed"]) for run in runs] == [("top-1.csv", 0), ("top-2.csv", 1)]


def test_a_file_may_hold_the_sweep_and_each_run_is_saved_on_request(clicks, folder):
    (folder / "job.yaml").write_text(
        "data: {path: clicks.csv}\noutput: ${hydra:runtime.output_dir}/top.parquet\n"
        "hydra: {mode: MULTIRUN, sweep: {dir: runs}, sweeper: {params: {algo.beta: '0,-1'}}}"
    )
    succeed("--config-name=job")
    expected = Recommender(Diffusion(beta=-1)).fit(clicks).recommend()
    assert_frame_equal(pd.read_parquet("runs/1/top.parquet"), expected)
    assert_frame_equal(rows("--config-dir=runs/1/.hydra", "--config-name=config"), expected)


@pytest.mark.parametrize(("output", "table"), [("m.json", "m-table.csv"), ("all.csv", "all.csv")])
def test_a_sweep_of_evaluate_gives_one_table(folder, output, table):
    (log := timed_log()).to_csv("log.csv", index=False)
    words = "task=evaluate", "data.path=log.csv", "metrics=[ndcg]", "algo.beta=0,-0.8"
    printed = succeed("-m", *words, f"output={output}").partition("All runs")[2]
    expected = [evaluate(Diffusion(beta), log, metrics="ndcg")["ndcg@10"] for beta in (0, -0.8)]
    found = pd.read_csv(table)
    assert list(found["algo.beta"]) == [0, -0.8]
    assert list(found["ndcg@10"]) == pytest.approx(expected)
    assert all(f"{value:#.4g}" in printed for value in expected)


def test_a_list_is_one_value():
    runs = swept("algo=blend", "algo.weights=[1,2],[2,1]", "users=[007,7]")
    assert [run["algo"]["weights"] for run in runs] == [[1, 2], [2, 1]]
    assert [run["users"] for run in runs] == [["007", "7"]] * 2
