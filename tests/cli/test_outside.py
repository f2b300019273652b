"""Methods, metrics and edge sets from outside the package."""

import json
import shlex
import sys
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from graphrec_torch import Blend, Diffusion, Popular, Recommender, RP3Beta, evaluate
from graphrec_torch.cli import build
from graphrec_torch.formula.registry import CLASSES
from tests.cli.shell import configured, refusal, rows, start, succeed
from tests.evaluation.logs import timed_log

MODULE = """
from graphrec_torch import Algorithm, Diffusion
from graphrec_torch.evaluation.metrics import Metric

class Damped(Algorithm):
    power: float = 0.0
    space = {"power": (-1, 0)}

    def formula(self, hops):
        return Diffusion(beta=self.power).formula(hops)

class Wrapper(Algorithm):
    base: Algorithm = Diffusion(a=-0.5)

    def formula(self, hops):
        return self.base.formula(hops)

class FirstIsHit(Metric):
    def per_user(self, lists):
        return lists.hits[:, 0]
"""
LOG, DATA = timed_log(), "data.path=log.csv"
MINE = "--config-dir=myconf", DATA


@pytest.fixture(autouse=True)
def forget(folder, monkeypatch):
    """Writes the user's files. Call it to make this process forget the user's module."""
    LOG.to_csv("log.csv", index=False)
    (folder / "myconf" / "algo").mkdir(parents=True)
    (folder / "myconf" / "outsider.py").write_text(MODULE)
    (folder / "myconf" / "algo" / "mine.yaml").write_text("_target_: outsider.Damped\npower: -0.5")
    monkeypatch.setattr(sys, "path", list(path := sys.path))

    def forget():
        sys.path[:] = path
        sys.modules.pop("outsider", None)
        for name in ("damped", "wrapper"):
            CLASSES.pop(name, None)

    with patch.dict(CLASSES):  # other tests have classes of these names
        forget()
        yield forget
        forget()


def lists(algorithm):
    return Recommender(algorithm).fit(pd.read_csv("log.csv", dtype=str)).recommend()


@pytest.mark.parametrize(
    "words",
    [
        "algo=mine algo.power=-1",
        "imports=[outsider] algo=damped algo.power=-1",
        "algo._target_=outsider.Damped algo.power=-1",
        "imports=[outsider] algo=wrapper algo.base=mine algo.base.power=-1",
    ],
)
def test_an_outside_method_runs(words, folder):
    assert_frame_equal(rows(*MINE, *words.split()), lists(Diffusion(-1)), check_dtype=False)
    assert not list(folder.rglob("__pycache__"))


@pytest.mark.parametrize("place", [".", "myconf/algo"])
def test_its_module_may_be_in_the_working_folder_or_beside_its_file(place):
    Path("myconf/outsider.py").rename(f"{place}/outsider.py")
    assert build.algorithm(configured(*MINE, "algo=mine")).power == -0.5


@pytest.mark.parametrize(
    ("words", "base"),
    [
        ("algo.base=rp3beta", RP3Beta()),
        ("algo.base.beta=0.2 algo.base=rp3beta", RP3Beta(beta=0.2)),
        ("algo.base={name:rp3beta,beta:0.2}", RP3Beta(beta=0.2)),
        ("algo.base.beta=0.2", Diffusion(0.2, -0.5)),
        ("algo.base=blend algo.base.members=[popular]", Blend([Popular()])),
    ],
)
def test_a_parameter_may_be_an_algorithm(words, base):
    config = configured(*MINE, "imports=[outsider]", "algo=wrapper", *words.split())
    assert build.algorithm(config).base == base


def test_it_is_a_member_of_a_blend_and_a_rival_with_a_metric_of_ones_own():
    algos = "algos=[mine,{name:blend,members:[{_target_:outsider.Damped,power:-1},popular]}]"
    metrics = "metrics=[{_target_:outsider.FirstIsHit,k:1}]"
    succeed(*MINE, "task=evaluate", algos, metrics, "output=m.json")
    found = json.loads(Path("m.json").read_text())
    expected = evaluate(
        [Diffusion(-0.5), Blend([Diffusion(-1), Popular()])], LOG, metrics="precision@1"
    )
    assert [found[label]["first_is_hit@1"] for label in ("damped", "blend")] == pytest.approx(
        list(expected.to_frame()["precision@1"])
    )


def test_a_saved_model_needs_its_module_named(forget):
    succeed(*MINE, "algo=mine", "task=fit", "model=m")
    expected = rows(DATA, "algo.beta=-0.5")
    forget()
    assert "imports=[module]" in refusal("model=m")
    for words in ("imports=[myconf/outsider.py]", "--config-dir=myconf algo=mine"):
        forget()
        assert_frame_equal(rows("model=m", *words.split()), expected)
    assert "keeps its own" in refusal("model=m", MINE[0], "algo=mine", "algo.power=0")


def test_the_command_that_tune_prints_and_its_result_run_without_the_folder(forget):
    succeed(*MINE, "algo=mine", "task=tune", "trials=3", "output=best.json")
    best = json.loads(Path("best.json").read_text())
    forget()
    found = rows(*shlex.split(best["command"])[3:])
    assert_frame_equal(found, lists(Diffusion(best["algo"]["power"])), check_dtype=False)
    forget()
    succeed("--config-name=best.json", "output=again.json")
    assert json.loads(Path("again.json").read_text())["finalists"] == best["finalists"]


def test_the_space_and_autos_candidates_are_keys():
    wrapper = "imports=[outsider]", "algo=wrapper", "algo.base=mine", "space.base.power=[-0.25]"
    succeed(*MINE, *wrapper, "task=tune", "trials=2", "output=best.json")
    finalists = json.loads(Path("best.json").read_text())["finalists"]
    assert {row["algorithm"]["base"]["power"] for row in finalists} == {-0.5, -0.25}
    auto = build.algorithm(configured(*MINE, "algo=auto", "algo.candidates=[mine,popular]"))
    assert (auto.candidates[0].power, auto.candidates[1]) == (-0.5, Popular())


def test_joblibs_launcher_sweeps_it_into_one_table(folder):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    words = "-m", "task=evaluate", "algo=mine", "algo.power=0,-1", "metrics=[ndcg]", "device=cpu"
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    with start(*MINE, *words, *launcher, "output=all.csv") as process:
        printed, errors = process.communicate()
    assert (process.returncode, errors) == (0, "")
    expected = [evaluate(Diffusion(beta), LOG, metrics="ndcg")["ndcg@10"] for beta in (0, -1)]
    assert list(pd.read_csv("all.csv")["ndcg@10"]) == pytest.approx(expected)
    assert "All runs" in printed
    assert {file.name for file in folder.iterdir()} == {"all.csv", "log.csv", "myconf"}


@pytest.mark.parametrize("plus", ["", "+"])
def test_further_edges_reach_the_model_and_the_summary(plus):
    Path("log.csv").write_text("user,item\n007,a\n7,b\n")
    Path("my friends.csv").write_text("user,friend,weight\n007,7,2.5\n")
    printed = succeed("task=fit", DATA, f"{plus}data.edges.user_user=my friends.csv", "model=m")
    assert "1 user-user" in printed
    graph = Recommender.load("m", "cpu").graph
    source, target = graph.find("users", ["007", "7"])
    assert (graph.user_user.to_dense()[source, target], graph.user_user._nnz()) == (2.5, 1)
    assert "keeps its own" in refusal("task=update", DATA, "model=m", "data.edges.user_user=f.csv")
