import json
import shlex
from pathlib import Path

import pandas as pd
import pytest

from graphrec_torch import Algorithm, Auto, Recommender, read_log, tune
from graphrec_torch.evaluation import RandomSplit, TimeSplit
from tests.cli.shell import refusal, rows, succeed
from tests.tuning.logs import topical_log

LOG = topical_log()
RUN = "task=tune", "data.path=my log.csv", "trials=5", "sample=50"


@pytest.fixture(autouse=True)
def log_file(folder):
    LOG.to_csv("my log.csv", index=False)


def record(*argv):
    succeed(*RUN, *argv, "output=best.json")
    return json.loads(Path("best.json").read_text())


@pytest.mark.parametrize("algo", ["tripartite", "coview", "chebycf", "blend", "auto"])
def test_the_printed_command_runs_as_it_stands_and_is_the_best_finalist(algo):
    printed = succeed(*RUN, f"algo={algo}", "k=4", "output=best.json").splitlines()
    [command] = [line for line in printed if line.startswith("python -m graphrec_torch ")]
    best = json.loads(Path("best.json").read_text())["finalists"][0]["algorithm"]
    expected = Recommender(best).fit(read_log("my log.csv")).recommend(k=4)
    pd.testing.assert_frame_equal(rows(*shlex.split(command)[3:]), expected, check_dtype=False)


def test_it_searches_the_training_part_as_python_does():
    found = record("algo=rp3beta", "split.date=1970-03-01", "metric=ndcg@3", "seed=2")
    split = TimeSplit("1970-03-01")
    train = split(read_log("my log.csv"))[0]
    expected = tune(
        "rp3beta", train, "ndcg@3", trials=5, sample=50, seed=2, split=split.validation()
    )
    assert Algorithm.from_config(found["algo"]) == expected.algorithm
    assert [row["ndcg@3"] for row in found["finalists"]] == list(expected.table["ndcg@3"])


@pytest.mark.parametrize("keys", [(), ("data.test_path=test.csv",)])
def test_without_a_split_it_validates_on_the_latest_rows(keys):
    topical_log(1).to_csv("test.csv", index=False)
    log, found = read_log("my log.csv"), record("algo=hybrid", *keys)
    split = None if keys else TimeSplit(share=0.1)
    expected = tune("hybrid", log if keys else split(log)[0], trials=5, sample=50, split=split)
    assert found["validation"] == "the latest 10% of the rows; 50 users"
    assert [row["recall@10"] for row in found["finalists"]] == list(expected.table["recall@10"])


def test_a_random_split_that_was_asked_for_is_mirrored():
    assert record("split.by=random", "split.share=0.3", "seed=7")["validation"].startswith(
        str(RandomSplit(0.3, 7))
    )


@pytest.mark.parametrize("algo", ["diffusion", "auto"])
def test_the_test_file_changes_nothing(algo):
    found = []
    for seed in (1, 2):
        topical_log(seed).to_csv("test.csv", index=False)
        found.append(record(f"algo={algo}", "data.test_path=test.csv"))
    assert found[0].pop("split") != found[1].pop("split")  # the record of the test file
    assert found[0] == found[1]


def test_auto_follows_k_and_the_seed_and_reports_its_choice():
    printed = succeed(
        "algo=auto", "data.path=my log.csv", "algo.trials=5", "algo.sample=50", "k=3", "seed=4"
    )
    assert str(Auto(k=3, trials=5, sample=50, seed=4).resolve(read_log("my log.csv"))) in printed


@pytest.mark.parametrize(
    ("wrong", "named"),
    [
        ("algo=popular", "popular has no parameters to tune"),
        ("space=3", "space names parameters"),
        ("space.bta={low:0,high:1}", "no parameter bta"),
        ("trials=0", "trials must be a whole number"),
        ("metric=recal", "A metric must be one of"),
        ("output=best.csv", "task=tune writes JSON"),
    ],
)
def test_a_mistake_gets_one_line(wrong, named):
    assert named in refusal(*RUN, wrong)
