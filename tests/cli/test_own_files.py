"""The user's own YAML files, and saved configurations."""

import json
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from graphrec_torch import Diffusion, Popular, Recommender, RP3Beta
from graphrec_torch.cli import build
from tests.cli.shell import configured, refusal, rows, succeed
from tests.evaluation.logs import timed_log

LOG, MINE = "data.path=clicks.csv", "--config-dir=myconf"
JOB = MINE, "--config-name=job"
RECORD = {"algorithms", "data", "split", "seed", "versions", "config"}


@pytest.fixture
def write(folder):
    def write(name, text):
        (file := folder / "myconf" / f"{name}.yaml").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    return write


@pytest.mark.parametrize(
    "choice",
    [
        "defaults: [config, {override algo: rp3beta}, _self_]\nalgo: {beta: '${b}'}",
        "defaults: [{algo: rp3beta}]\nalgo: {beta: '${b}'}",
        "algo: {name: rp3beta, beta: '${b}'}",
        "algo: {_target_: graphrec_torch.RP3Beta, beta: '${b}'}",
    ],
)
def test_a_primary_file_is_laid_over_the_defaults(clicks, write, folder, choice):
    write("job", f"{choice}\nb: 0.2\nk: 2\ndata: {{path: clicks.csv}}")
    expected = Recommender(RP3Beta(beta=0.2)).fit(clicks).recommend(k=2)
    assert_frame_equal(rows(*JOB), expected)
    assert {file.name for file in folder.iterdir()} == {"clicks.csv", "myconf", "rows.parquet"}


def test_config_path_names_a_folder_with_its_own_config_yaml(write):
    write("config", "k: 7")
    assert (configured("--config-path=myconf").k, configured(MINE).k) == (7, 10)


@pytest.mark.parametrize("word", ["+experiment=mine", "experiment=mine"])
def test_the_command_beats_an_experiment_which_beats_the_primary_file(write, word):
    write("job", "task: suggest\nk: 2\nseed: 5\nalgo: {name: hybrid, lam: 0.1}")
    write("experiment/mine", "# @package _global_\ndefaults: [{override /task: evaluate}]\n"
          "k: 3\nalgo: {name: diffusion, a: -0.5}")  # fmt: skip
    assert configured(*JOB).algo.lam == 0.1
    config = configured(*JOB, word)
    assert (config.task, config.k, config.seed) == ("evaluate", 3, 5)
    assert build.algorithm(config) == Diffusion(a=-0.5)
    config = configured(*JOB, word, "k=4", "algo=popular")
    assert (config.k, build.algorithm(config)) == (4, Popular())


def test_a_data_set_of_ones_own_is_an_option(clicks, write):
    write("data/shop", "path: clicks.csv\nweight: count")
    assert_frame_equal(rows(MINE, "data=shop"), rows(LOG, "data.weight=count"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("outptu: top.csv", "Did you mean output?"),
        ("algo: {bta: 1}", "Did you mean algo.beta?"),
        ("task: evaluat", "Did you mean task=evaluate?"),
        ("data.path: log.csv", "Indent path under data"),
        ("data: {path: '???'}", "data.path needs a value"),
        ("k: [", "job.yaml"),
        ("k: 1\nk: 2", "duplicate key"),
        ("- k", "must hold keys"),
        ("k: ${nothing}", "nothing"),
        ("defaults: [absent]", "absent"),
        ("part_size: 50000", "part_size would have no effect"),
        ("model: m\nalgo: diffusion", "algo would have no effect"),
        ("task: evaluate\nalgos: [popular]\nalgo: {beta: 0}", "algo.beta would have no effect"),
    ],
)
def test_a_mistake_in_a_file_gets_one_line(write, text, cause):
    write("job", text)
    assert cause in refusal(*JOB)


def test_a_default_in_a_file_counts_as_typed_also_when_saved(clicks, write):
    Path("rated.csv").write_text("user,item,rating\nann,a,5\nbob,a,1\n")
    succeed("task=fit", "model=m", "data.path=rated.csv", "data.min_rating=3", "threads=7")
    write("job", "task: update\nmodel: m\ndata: {path: rated.csv, min_rating: null}\nagain: true")
    write("saved", succeed(*JOB, "--cfg", "job"))
    for name in ("job", "saved"):
        assert "data.min_rating=3" in refusal(MINE, f"--config-name={name}")

    write("job", "model: m\ndevice: cpu\nthreads: null")
    write("saved", succeed("model=m", "device=cpu", "--cfg", "job"))
    assert "7 threads" not in succeed(*JOB)
    assert "7 threads" in succeed(MINE, "--config-name=saved")

    write("saved", succeed("task=fit", "model=m", "--cfg", "job"))
    assert "synthetic example" in refusal(MINE, "--config-name=saved")
    write("job", "task: fit\nmodel: m\ndata: example")
    write("saved", succeed(*JOB, "--cfg", "job"))
    succeed(MINE, "--config-name=saved")


@pytest.mark.parametrize(
    "words",
    [
        "task=suggest algo=blend cluster=local",
        "task=evaluate data=lastfm algos=[popular,{name:hybrid,lam:0.1}] split.date=2010-01-01",
        "experiment=zhou2009 data=example betas=[1]",
        "experiment=chen2012",
    ],
)
def test_a_saved_configuration_gives_the_same_settings(write, words):
    write("saved", first := succeed("--cfg", "job", *words.split()))
    assert succeed("--cfg", "job", MINE, "--config-name=saved") == first


def test_a_run_is_saved_on_request_and_an_edit_counts(clicks, folder):
    first = rows(LOG, "users=[007,7]", "exclude_seen=false", "hydra.run.dir=my run, é")
    saved = folder / "my run, é" / ".hydra" / "config.yaml"
    assert_frame_equal(rows(f"--config-dir={saved.parent}", "--config-name=config"), first)
    saved.write_text(saved.read_text().replace("k: 10", "k: 1"))
    assert rows(f"--config-name={saved}")["rank"].max() == 1 < first["rank"].max()


@pytest.mark.parametrize(
    "words", ["task=evaluate algos=[popular,hybrid] split.days=9", "task=tune trials=2 algo=hybrid"]
)
def test_a_result_records_how_it_was_made_and_runs_again(folder, words):
    timed_log().to_csv(path := "${x}, é=[1e3].csv", index=False)
    succeed(*words.split(), f"data.path={path}", "seed=3", "output=result.json")
    first = json.loads(Path("result.json").read_text())
    assert first.keys() >= RECORD
    assert (first["seed"], first["data"]["path"], first["config"]["data"]["path"]) == (
        3,
        path,
        path,
    )
    Path("result.json").rename("first.json")
    succeed("--config-name=first.json")
    assert json.loads(Path("result.json").read_text()) == first


def test_a_sweep_of_tune_gives_one_table(folder):
    timed_log().to_csv("log.csv", index=False)
    succeed(
        "-m", "task=tune", "data.path=log.csv", "trials=2", "algo=hybrid,rp3beta", "output=b.json"
    )
    runs = [json.loads(file.read_text()) for file in sorted(folder.glob("b-*.json"))]
    best = [run["finalists"][0]["recall@10"] for run in runs]
    assert list(pd.read_csv("b-table.csv")["recall@10"]) == pytest.approx(best)
