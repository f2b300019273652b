import logging
import shlex
import sys

import pytest
import torch

from graphrec_torch.cli.tasks import recommend
from graphrec_torch.formula.registry import CLASSES, is_built_in
from tests.cli.shell import call, refusal, succeed

# The log does not exist, so each of these must be caught before it is read.
EARLY = {
    "k=0": "k must be a whole number of at least 1",
    "k=ten": "k must be a whole number",
    "k=": "k= has no value",
    "k=1,2": "--multirun",
    "k=[1": "Cannot read k=[1",
    "k=${nothing}": "nothing",
    "seed=-1": "seed must be",
    "algo=tripartite algo.alpha=2": "alpha must be a finite number from 0 to 1",
    "algo=tripartite algo.iterations=-1": "iterations must be",
    "algo.beta=nan": "beta must be a finite number",
    "algo.bta=1": "Did you mean algo.beta?",
    "algo.alpha=1": "algo=diffusion has no parameter alpha",
    "algo=difusion": "Did you mean algo=diffusion?",
    "algo=popular,diffusion": "--multirun",
    "algo.name=popular": "Write algo=popular",
    "algo=blend algo.members=[popular,nope]": "'nope'",
    "data=log.csv": "data.path=log.csv",
    "outptu=top.csv": "Did you mean output?",
    "+outptu=top.csv": "Did you mean output?",
    "min_rating=3": "Did you mean data.min_rating?",
    "data.rating=stars": "data.min_rating",
    "data.test_path=test.csv": "no effect",
    "task=suggest fill=popular": "It belongs to task=evaluate, task=recommend",
    "task=recomend": "Did you mean task=recommend?",
    "task=suggest algo=diffusion": "Use algo=tripartite",
    "task=explain": "user=ID",
    "task=fit": "model=FILE",
    "task=fit model=m output=top.csv": "writes to model=",
    "task=fit model=m k=3": "k would have no effect",
    "task=fit model=absent.csv": "would overwrite",
    "model=m": "data.path would have no effect",
    "exclude_seen=maybe": "exclude_seen must be true or false",
    "visitor=a": "visitor.items",
    "visitor.items=a users=ann": "users would have no effect",
    "visitor.queries=jazz": "algo=diffusion does not use queries",
    "unknown=ignore": "error, skip, popular",
    "fill=random": "popular",
    "users=users.txt": "users.txt does not exist",
    "exclude=barred": "barred does not exist",
    "device=tpu": "auto, cpu, cuda",
    "backend=fast": "backend must be one of",
    "memory=lots": "4GiB",
    "cluster.workers=0": "cluster.workers must be",
    "output=top.xlsx": ".csv",
    "output=nowhere/top.csv": "there is no folder",
    "output=absent.csv": "would overwrite",
    "output=top.csv part_size=5": "part_size would have no effect",
    "output=top/ output_format=xml": "output_format must be one of",
    "algo=tripartite data.query=false": "needs the query column",
    "log.csv": "data.path=FILE",
    "--output top.csv": "no option --output",
    "--config-dir=nowhere": "no folder nowhere",
    "--config-name=nothing": "no nothing.yaml",
    "--config-name": "expected one argument",
    "+experiment=zhou": "Did you mean experiment=zhou2009?",
    "experiment=zhou2009 task=fit": "Remove task=fit",
    "imports=[no_such_module]": "Cannot import no_such_module",
    "algo._target_=no_such_module.Mine": "Cannot find the _target_",
    "algo._target_=fractions.Fraction": "gives no Algorithm",
    "task=null": "task must be one of",
    "cluster=true": "cluster must be one of",
    "algo=[popular,hybrid]": "algo must be one of",
    "~k": "k cannot be removed",
    "k=???": "k needs a value",
    "output.x=1": "output must be text",
    "hydra.nothing=1": "hydra.nothing",
    "-m hydra/launcher=nothing k=1,2": "hydra/launcher must be one of",
    "data.edges=friends.csv": "data.edges.user_user=friends.csv",
    "data.edges.friends=f.csv": "Name it as in user_user",
    "data.edges.user_user=f.csv": "f.csv does not exist",
    "-m algo=tripartite algo.alpha=0.5,2": "alpha must be",
    "-m task=update model=m data.min_rating=3,4": "Sweep only data.path or model",
    "-m algo.beta=interval(0,1)": "range(",
    "-m k=range(1,1000000000)": "1000 runs",
}


@pytest.mark.parametrize("words", EARLY)
def test_a_mistake_is_one_line_before_any_data_is_read(folder, words):
    assert EARLY[words] in refusal("data.path=absent.csv", *words.split())
    assert not list(folder.iterdir())


def test_tripartite_says_how_to_name_the_query_column(folder):
    (folder / "clicks.csv").write_text("uid,video,typed\nann,a,jazz\n")
    assert refusal("algo=tripartite", "data.path=clicks.csv") == (
        "clicks.csv has no query column, which algo=tripartite needs. Its columns: uid (ann), "
        "video (a), typed (jazz). Name it with data.query=typed, or use algo=diffusion."
    )


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert '"distributed" extra' in refusal("cluster=local", "data.path=absent.csv")
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert '"tune" extra' in refusal("algo=auto", "data.path=absent.csv")


@pytest.mark.parametrize("allocate", [bytearray, lambda size: torch.empty(size, dtype=torch.int8)])
def test_running_out_of_memory_is_one_line(monkeypatch, allocate):
    monkeypatch.setattr(recommend, "run", lambda config: allocate(2**60))
    assert "Out of memory" in refusal()


def test_a_fault_of_the_program_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr(recommend, "run", lambda config: torch.ones(2) @ torch.ones(3))
    with pytest.raises(RuntimeError):
        call()


def test_a_warning_is_one_plain_line(clicks):
    result = call("data.path=clicks.csv", "visitor.items=[a,new]")
    assert "Skipped 1 unknown item, such as 'new'." in result.err.splitlines()


def test_cuda_without_a_gpu_says_so_once_and_names_the_cpu(clicks, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    result = call("data.path=clicks.csv", "device=cuda")
    assert result.err.count("No usable CUDA GPU") == 1
    assert "Device     cpu" in result.out


def test_the_plan_is_logged_on_request_only(clicks):
    assert "Plan:" in call("data.path=clicks.csv", "plan=true").err
    assert "Plan:" not in call("data.path=clicks.csv").err
    assert not logging.getLogger("graphrec_torch").handlers


def test_the_help_fits_one_screen(monkeypatch):
    for name in [name for name, kind in CLASSES.items() if not is_built_in(kind)]:
        monkeypatch.delitem(CLASSES, name)  # those of other tests
    lines = succeed("--help").splitlines()
    assert len(lines) <= 28
    assert max(map(len, lines)) <= 80


def test_the_examples_in_the_help_compose():
    examples = succeed("--help").split("\n\n")[2].splitlines()
    for example in examples:
        assert "task:" in succeed("--cfg", *shlex.split(example.strip().split("  ")[0]))
