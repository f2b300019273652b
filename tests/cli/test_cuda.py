"""Every task and experiment with device=cuda, against the same command with device=cpu."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from graphrec_torch.cli.keys import options
from tests.cases import IS_INTERPRETED, assert_same_lists, needs_gpu
from tests.cli.shell import call, rows, succeed
from tests.tuning.logs import untied_log

LOG = untied_log()
DATA = "data.path=log.csv", "data.weight=weight"

# Each command writes to OUT, under which every table and JSON file is compared.
COMMANDS = [
    "task=recommend algo=tripartite output=OUT/top.csv",
    "task=recommend users=[3,1,nobody] unknown=popular exclude=[0,15] output=OUT/top.csv",
    "task=recommend algo=blend visitor.items=[1,16] items=[2,3,17] output=OUT/top.csv",
    "task=recommend side=item fill=popular k=40 part_size=25 output=OUT/top/",
    "task=recommend algo=recent data.timestamp=row history=log.csv output=OUT/top.csv",
    "task=recommend algo=transitions data.timestamp=row fill=trending output=OUT/top.csv",
    "task=similar output=OUT/similar.csv",
    "task=suggest output=OUT/queries.csv",
    "task=search output=OUT/found.csv",
    "task=related output=OUT/queries.csv",
    "task=evaluate_search algos=[tripartite] split.share=0.3 output=OUT/all.json",
    "task=explain algo=blend user=3 output=OUT/causes.csv",
    "task=evaluate algos=[popular,tripartite] split.by=time split.share=0.3 output=OUT/all.json",
    "task=tune algo=rp3beta metric=ndcg trials=3 sample=30 output=OUT/best.json",
    "experiment=zhou2009 repeats=2 betas=[-0.5,0.5] a_values=[-0.6,0.3] output=OUT/report",
    "experiment=chen2012 iterations=[1,2] alphas=[0.2,0.7] k=4 output=OUT/report",
]
TESTED_APART = {"task=fit", "task=update", "task=forget", "task=benchmark", "task=experiment"}


@pytest.fixture(autouse=True)
def log_file(folder):
    LOG.to_csv("log.csv", index=False)


def results(folder):
    readers = {
        ".csv": pd.read_csv,
        ".parquet": pd.read_parquet,
        ".json": lambda file: pd.json_normalize(
            json.loads(re.sub(r"\bcuda(:0)?", "cpu", file.read_text("utf-8")))
        ),
    }
    return {
        str(file.relative_to(folder)): readers[file.suffix](file)
        for file in Path(folder).rglob("[!_]*")
        if file.suffix in readers and not file.name.endswith("-run.json")  # that names the device
    }


def test_every_task_and_experiment_is_run_on_the_gpu():
    offered = {f"{group}={name}" for group in ("task", "experiment") for name in options(group)}
    assert offered == {command.split()[0] for command in COMMANDS} | TESTED_APART


@needs_gpu
@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_writes_what_it_does_on_the_cpu(command, launches):
    if command.startswith(("experiment=", "task=tune")):
        pytest.importorskip("optuna" if command.startswith("task=tune") else "matplotlib")
    for device in ("cpu", "cuda"):
        Path(device).mkdir()
        succeed(*command.replace("OUT", device).split(), *DATA, f"device={device}")
    found, expected = results("cuda"), results("cpu")
    assert launches and expected and found.keys() == expected.keys()
    for name, table in expected.items():
        assert_frame_equal(found[name], table, rtol=1e-4, atol=1e-5, obj=name)


@needs_gpu
def test_the_screen_names_the_gpu_and_shows_the_cpus_best_item():
    best = rows(*DATA, "users=3", "device=cpu").iloc[0]
    shown = succeed(*DATA, "users=3", "device=cuda")
    assert "cuda:0" in shown and f"{best['score']:#.4g}" in shown
    assert "Triton" in call(*DATA, "plan=true", "device=cuda").err


@needs_gpu
def test_a_model_fitted_and_updated_on_the_gpu_equals_one_fit_on_the_cpu():
    for task, part in {"fit": LOG[:300], "update": LOG[300:]}.items():
        part.to_csv("part.csv", index=False)
        succeed(
            f"task={task}", "data.path=part.csv", "data.weight=weight", "model=m", "device=cuda"
        )
    assert_same_lists(rows("model=m", "device=cuda"), rows(*DATA, "device=cpu"), 10)


@needs_gpu
def test_tripartite_gives_the_cpus_lists_on_a_real_search_log(data_folder, launches):
    log = data_folder / "bestbuy-xbox" / "clicks.csv.gz"
    if not log.exists():
        pytest.skip("GRAPHREC_DATA has no bestbuy-xbox")
    clicks = pd.read_csv(log, dtype=str, nrows=2000 if IS_INTERPRETED else None)
    clicks.to_csv(log := "clicks.csv", index=False)
    users = clicks[["user"]].drop_duplicates().sample(200, random_state=0)
    users.to_csv("users.csv", index=False)
    argv = "algo=tripartite", f"data.path={log}", "users=users.csv"
    expected = rows(*argv, "device=cpu")
    assert not launches and expected["user_id"].nunique() > (150 if IS_INTERPRETED else 190)
    assert_same_lists(rows(*argv, "device=cuda"), expected, 10)
    assert launches
