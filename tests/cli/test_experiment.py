import base64
import json
import re
from pathlib import Path

import pandas as pd
import pytest
import torch

from graphrec_torch import Diffusion, Recommender, Tripartite
from graphrec_torch.evaluation import TimeSplit, evaluate
from tests.cli.shell import refusal, succeed
from tests.evaluation.logs import new_items, timed_log

LOG, SPLIT = timed_log(items=70), TimeSplit(days=12)
ZHOU = "experiment=zhou2009", "repeats=2", "betas=[-0.5,0.5]", "a_values=[-0.6,0.3]"
CHEN = "experiment=chen2012", "split.days=12", "iterations=[1,3]", "alphas=[0.2,1]", "k=4"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Both experiments on a small log, in one folder."""
    folder = tmp_path_factory.mktemp("experiments")
    LOG.to_csv(folder / "log.csv", index=False)
    for argv in ((*ZHOU, "seed=4", "block_size=9"), CHEN):
        succeed(*argv, f"data.path={folder / 'log.csv'}", f"output={folder / 'report'}")
    return folder / "report"


def values(algorithms, metric, **options):
    return [evaluate(each, LOG, metrics=metric, **options)[metric] for each in algorithms]


def test_zhous_sweeps_equal_separate_evaluations(report):
    for name, tried in {"beta": (-0.5, 0.5), "a": (-0.6, 0.3)}.items():
        algorithms = [Diffusion(**{name: value}) for value in tried]
        expected = values(algorithms, "ranking_score", repeats=2, seed=4)
        found = pd.read_csv(report / f"zhou2009-{name}.csv")["ranking_score"]
        assert list(found) == pytest.approx(expected, abs=1e-4)


def test_published_scores_stand_beside_ours_on_the_papers_data_only(report, data_folder, folder):
    assert "paper" not in pd.read_csv(report / "zhou2009-table.csv")
    succeed(*ZHOU, "repeats=1")
    table = pd.read_csv("zhou2009/zhou2009-table.csv")
    assert list(table["ranking_score"]) == pytest.approx(list(table["paper"]), abs=0.005)


def test_chens_curves_and_sweeps_equal_separate_evaluations(report):
    curves = evaluate(["tripartite", "coview", "adsorption", "popular"], LOG, SPLIT, k=50).curves()
    for name in ("hits", "precision-recall"):
        found = pd.read_csv(report / f"chen2012-{name}.csv")
        pd.testing.assert_frame_equal(found, curves[found.columns], check_dtype=False)
    for name, tried in {"iterations": (1, 3), "alpha": (0.2, 1)}.items():
        expected = values([Tripartite(**{name: v}) for v in tried], "hit_accumulation", test=SPLIT)
        assert list(pd.read_csv(report / f"chen2012-{name}.csv")["hit_accumulation"]) == expected


def test_one_users_lists_have_their_hits_marked(report):
    (train, test), lists = SPLIT(LOG), pd.read_csv(report / "chen2012-user.csv")
    [user] = set(lists["user_id"])
    expected = Recommender("coview").fit(train).recommend([user], 4)["item_id"]
    assert list(lists["item_id"][lists["algorithm"] == "coview"]) == list(expected)
    assert list(lists["hit"]) == list(lists["item_id"].isin(new_items(train, test)[user]))
    assert (report / "chen2012.html").read_text("utf-8").count("<mark>") == lists["hit"].sum() > 0


@pytest.mark.parametrize(("name", "figures"), [("zhou2009", 2), ("chen2012", 4)])
def test_the_page_holds_its_figures_which_are_also_files(report, name, figures):
    links = re.findall(r'(?:src|href)="([^"]*)"', (report / f"{name}.html").read_text("utf-8"))
    embedded = {base64.b64decode(link.removeprefix("data:image/png;base64,")) for link in links}
    assert embedded == {file.read_bytes() for file in report.glob(f"{name}-*.png")}
    assert len(embedded) == len(list(report.glob(f"{name}-*.pdf"))) == figures


def test_the_configuration_seed_and_versions_are_recorded(report):
    run = json.loads((report / "zhou2009-run.json").read_text("utf-8"))
    assert (run["seed"], run["config"]["betas"]) == (4, [-0.5, 0.5])
    assert torch.__version__.startswith(run["versions"]["torch"])


def test_the_logs_text_stays_text(folder):
    marked = {"user_id": "<b>", "item_id": "=A1<script>", "query": "<img src=x>"}
    log = LOG.assign(**{column: prefix + LOG[column] for column, prefix in marked.items()})
    log.to_csv("<i>.csv", index=False)
    succeed(*CHEN, "data.path=<i>.csv", "user=<b>u0")
    page = Path("chen2012/chen2012.html").read_text("utf-8")
    assert not re.search("<b>|<i>|<script|<img src", page)
    assert "User &lt;b&gt;u0 searched for: &lt;img" in page
    assert pd.read_csv("chen2012/chen2012-user.csv")["title"].str.startswith("'=A1").all()


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ("task=experiment", "experiment=zhou2009"),
        ("experiment=zhou2009 betas=[x]", "betas"),
        ("experiment=zhou2009 algo=popular", "no effect"),
        ("experiment=zhou2009 output=clicks.csv", "must be a folder"),
        ("experiment=chen2012 data.path=clicks.csv", "timestamp"),
        ("experiment=chen2012 data=example alphas=[2]", "alpha"),
        ("experiment=chen2012 data=example user=nobody", "user=nobody"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_report(clicks, folder, argv, cause):
    assert cause in refusal(*argv.split())
    assert [file.name for file in folder.iterdir()] == ["clicks.csv"]
