import json
from pathlib import Path

import pytest

from graphrec_torch.evaluation import Backtest, LeaveLastOut, SessionSplit, TimeSplit, evaluate
from tests.cli.shell import refusal, succeed
from tests.evaluation.test_production import shop_log

LOG = shop_log()


@pytest.fixture(autouse=True)
def log_file(folder):
    LOG.to_csv("log.csv", index=False)


def record(*argv):
    succeed("data.path=log.csv", "algo=transitions", "output=found.json", *argv)
    return json.loads(Path("found.json").read_text())


@pytest.mark.parametrize(
    ("keys", "split", "options"),
    [
        ("", TimeSplit(share=0.1), {}),
        ("split.by=sessions exclude_seen=false", SessionSplit(), {"exclude_seen": False}),
        ("split.withhold_previous=true", LeaveLastOut(withhold_previous=True), {}),
        (
            "split.periods=2 split.period_days=3 unknown=trending",
            Backtest(2, 3),
            {"unknown": "trending"},
        ),
    ],
)
def test_the_keys_give_pythons_figures(keys, split, options):
    found = record("task=evaluate", "metrics=[ndcg]", *keys.split())
    expected = evaluate("transitions", LOG, split, metrics="ndcg", **options)
    assert found.items() >= expected.to_dict().items()
    assert len(found.get("periods", [None])) == len(expected.by_split())


def test_histories_come_from_a_file_and_steer_the_search():
    history, test = LeaveLastOut()(shop_log(1).eval("user_id = user_id + 100"))
    history.to_csv("history.csv", index=False)
    test.to_csv("test.csv", index=False)
    keys = "data.test_path=test.csv", "data.history_path=history.csv", "exclude_seen=false"
    expected = evaluate("transitions", LOG, test, history=history, exclude_seen=False)
    assert record("task=evaluate", *keys).items() >= expected.to_dict().items()
    tuned = record("task=tune", "trials=2", *keys)
    assert tuned["validation"].startswith(f"{SessionSplit()}, repeats included")
    assert "exclude_seen=false" in tuned["command"]
    assert "data.test_path" in refusal("task=evaluate", "data.path=log.csv", keys[1])


def test_a_later_test_file_is_validated_by_time_however_few_return():
    shop_log(1).assign(timestamp="2021-01-01").to_csv("test.csv", index=False)
    found = record("task=tune", "trials=2", "data.test_path=test.csv")
    assert found["validation"].startswith("the latest 10% of the rows")


def test_a_share_alone_resizes_the_test_by_time():
    LOG.drop(columns="timestamp").to_csv("timeless.csv", index=False)
    command = "task=evaluate", "metrics=[recall]", "split.share=0.2"
    assert "the latest 20% of the rows" in succeed(*command, "data.path=log.csv")
    assert "a random 20%" in succeed(*command, "data.path=log.csv", "split.by=random")
    assert "a random 20%" in succeed(*command, "data.path=timeless.csv")
