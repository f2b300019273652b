import json
from pathlib import Path

import pytest

from graphrec_torch import Diffusion
from graphrec_torch.evaluation import LeaveLastOut, RandomSplit, TimeSplit, evaluate
from tests.cli.shell import refusal, succeed
from tests.evaluation.logs import timed_log

LOG = timed_log()
RUN = "task=evaluate", "data.path=log.csv"


@pytest.fixture(autouse=True)
def log_file(folder):
    LOG.to_csv("log.csv", index=False)


def metrics(*argv):
    succeed(*argv, "output=metrics.json")
    return figures(Path("metrics.json"))


def figures(file):
    """A result, without the record of how it was made."""
    record = "algorithms data split seed repeats sample clicks device versions config"
    return {k: v for k, v in json.loads(file.read_text()).items() if k not in record.split()}


def test_one_algorithm_gives_one_flat_object_with_every_metric():
    at_k = "recall precision ndcg mrr map hit_rate hits coverage novelty personalisation"
    others = {"hit_accumulation", "ranking_score", "users", "users_skipped"}
    assert set(metrics("task=evaluate", "k=20")) == {f"{m}@20" for m in at_k.split()} | others


def test_a_test_file_gives_the_figures_worked_out_by_hand():
    Path("train.csv").write_text("user_id,item_id\na,1\nb,1\nb,2\nc,9\n")
    Path("test.csv").write_text("user_id,item_id\na,2\nc,1\nz,1\n")
    files = "data.path=train.csv", "data.test_path=test.csv"
    found = metrics("task=evaluate", *files, "metrics=[recall@5,hit_accumulation]")
    counts = {"users": 2, "users_skipped": 1, "empty_lists": 1}
    assert found == {"recall@5": 0.5, "hit_accumulation": 50, **counts}
    assert "empty lists" in succeed("task=evaluate", *files)


@pytest.mark.parametrize(
    ("argv", "options"),
    [
        ("split.by=random seed=3", {"test": RandomSplit(seed=3)}),
        ("split.share=0.3 split.per_user=true", {"test": RandomSplit(0.3, per_user=True)}),
        ("split.date=2011-02-10", {"test": TimeSplit("2011-02-10")}),
        ("split.days=9 clicks=[3,6]", {"test": TimeSplit(days=9), "clicks": (3, 6)}),
        ("split.by=time split.share=0.2", {"test": TimeSplit(share=0.2)}),
        ("split.by=last sample=9 seed=2", {"test": LeaveLastOut(2), "sample": 9, "seed": 2}),
        ("repeats=3", {"repeats": 3}),
    ],
)
def test_the_keys_choose_the_split(argv, options):
    assert metrics(*RUN, *argv.split()) == evaluate("diffusion", LOG, **options).to_dict()


def test_several_algorithms_stand_side_by_side_with_their_difference():
    expected = evaluate(["popular", "tripartite"], LOG).to_dict()
    assert metrics(*RUN, "algos=[popular,tripartite]") == expected
    shown, found = succeed(*RUN, "algos=[popular,tripartite]"), expected["tripartite"]
    margin = found["ndcg@10_diff_high"] - found["ndcg@10_diff"]
    assert f"{found['ndcg@10']:.4f}" in shown
    assert f"{found['ndcg@10_diff']:+.4f} ± {margin:.4f}" in shown


def test_auto_validates_by_the_logs_times_beside_a_test_file():
    timed_log(1).to_csv("test.csv", index=False)
    auto = "algo=auto", "algo.seconds=0", "algo.sample=10"
    assert "Validation: the latest 10%" in succeed(*RUN, "data.test_path=test.csv", *auto)


def test_a_sweep_writes_a_file_for_each_run(folder):
    succeed("--multirun", *RUN, "algo.beta=0,-0.8", "metrics=[ndcg,mrr]", "output=m.json")
    found = [figures(file) for file in sorted(folder.glob("m-*.json"))]
    runs = [evaluate(Diffusion(beta), LOG, metrics=["ndcg", "mrr"]) for beta in (0, -0.8)]
    assert found == [run.to_dict() for run in runs]


@pytest.mark.parametrize(("name", "users"), [("lastfm", 568), ("gowalla", 29_858)])
def test_a_named_set_has_its_usual_split(data_folder, name, users):
    assert (
        metrics("task=evaluate", f"data={name}", "algo=popular", "metrics=hits")["users"] == users
    )


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ("metrics=[recal]", "recall"),
        ("output=m.csv", ".json"),
        ("output=absent/m.json", "no folder"),
        ("split.by=stratified", "split.by"),
        ("split.by=last split.days=3", "split.days"),
        ("split.by=time", "split.date"),
        ("split.date=2030-01-01", "no test rows"),
        ("split.days=5 repeats=2", "random split"),
        ("split.days=5 data.test_path=log.csv", "data.test_path"),
        ("data.test_path=log.csv", "No user"),
        ("k=0", "k must"),
    ],
)
def test_a_mistake_gets_one_line(argv, cause):
    assert cause in refusal(*RUN, *argv.split())


def test_the_figures_end_in_one_column():
    lines = succeed(*RUN, "metrics=[hits,recall]").splitlines()
    assert len({len(line) for line in lines if "@10" in line}) == 1


@pytest.mark.parametrize("setting", ["metrics=3", "metrics={a:1}", f"k={10**20}"])
def test_odd_metrics_are_refused(setting):
    assert "must be" in refusal(*RUN, setting)


@pytest.mark.parametrize("algo", ["diffusion", "tripartite"])
def test_a_user_who_only_searched_counts_whatever_the_algorithm(algo):
    Path("log.csv").write_text("user,item,query\nann,a,q\nbob,a,q\nbob,b,q\ncy,,q\n")
    Path("test.csv").write_text("user,item\nann,b\ncy,b\n")
    assert metrics(*RUN, "data.test_path=test.csv", f"algo={algo}")["users"] == 2
