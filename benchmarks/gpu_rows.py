"""The rows of gpu.py, each a call in its worker. A run on the device returns its blocks' lists."""

import warnings
from argparse import Namespace
from dataclasses import asdict
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Any

import gpu_stock
import gpu_trial
import numpy as np
import pandas as pd
import torch
from gpu import OURS, TRIAL
from problems import Problem, edge_sets, joined, ranking, walk_of
from timing import Contender, Estimate, Stage, Stopwatch

from graphrec_torch import Diffusion, Graph, Recommender
from graphrec_torch.benchmark.agreement import AGREEMENT, TopK
from graphrec_torch.benchmark.measuring import machine
from graphrec_torch.engine.settings import choose_device

CHECKED_USERS = 4096
# Our planner chooses by the number of users, so a small sample would be ranked in another way.
OUR_LIMITS = 5
warnings.filterwarnings("ignore", "Sparse CSR tensor support")


def describe(options: Namespace) -> dict[str, Any]:
    return machine(_gpu(options)) | {"triton": version("triton"), "cuda": torch.version.cuda}


def load(job: str, options: Namespace) -> dict[str, Any]:
    """The job's size, and the programs that can do it."""
    problem = _problem(job)
    programs = {OURS: [""], **{name: list(s) for name, s in gpu_stock.forms(problem.walk).items()}}
    if options.trial and isinstance(problem.algorithm, Diffusion):
        programs[TRIAL] = [""]
    return {"graph": repr(problem.graph), "k": problem.k, "programs": programs}


def estimate(job: str, options: Namespace, program: str, setting: str) -> dict[str, Any]:
    problem, watch = _problem(job), _stopwatch(job, options, program)
    found = watch.estimate(_on_device(problem, options, program, setting))
    return {"seconds": found.running(watch.everyone), "estimate": asdict(found)}


def device(
    job: str, options: Namespace, program: str, setting: str, guess: dict[str, float]
) -> dict[str, Any]:
    """The graph is on the device before the clock starts, and the lists stay there."""
    problem, watch = _problem(job), _stopwatch(job, options, program)
    asked = watch.sample(Estimate(**guess))
    seconds, blocks = watch.running(_on_device(problem, options, program, setting), asked)
    return _checked(problem, seconds, asked, joined(blocks))


def dataframe(
    job: str, options: Namespace, program: str, setting: str, guess: dict[str, float]
) -> dict[str, Any]:
    """From the log to a table of ids. The others get our `Graph.from_log` to number the ids."""
    problem, watch = _problem(job), _stopwatch(job, options, program)
    asked, k = watch.sample(Estimate(**guess)), problem.k

    def ours() -> Stage:
        model = Recommender(problem.algorithm, watch.device).fit(problem.log)
        return lambda users: partial(
            model.recommend, model.graph.users[users] if len(users) < watch.everyone else None, k
        )

    def theirs() -> Stage:
        graph = Graph.from_log(problem.log)
        stage = _rival(problem, options, program, setting, edge_sets(graph))
        return lambda users: lambda: _table(graph, users, joined(stage(users)()))

    contender = ours if program == OURS else theirs
    contender()(asked[:2])()  # compiles what the rows on the device did not need
    seconds, table = watch.whole(contender, asked, slow=len(asked) < watch.everyone)
    asked_ids = problem.graph.users[asked]
    return _checked(
        problem, seconds, asked, TopK.from_table(table, asked_ids, problem.graph.items, k)
    )


@lru_cache(1)
def _problem(job: str) -> Problem:
    return Problem(job, CHECKED_USERS)


def _gpu(options: Namespace) -> torch.device:
    if not options.device.startswith("cuda") or not torch.cuda.is_available():
        raise RuntimeError(f"{options.device} is no usable GPU")
    gpu = choose_device(options.device)
    torch.cuda.set_device(gpu)  # Triton launches on the current card
    return gpu


def _stopwatch(job: str, options: Namespace, program: str) -> Stopwatch:
    users, limit = _problem(job).users, options.limit * (OUR_LIMITS if program == OURS else 1)
    gpu = _gpu(options)
    torch.cuda.empty_cache()  # cuSPARSE and Triton cannot use what torch holds on to
    return Stopwatch(users, len(users), gpu, options.repeats, limit)


def _on_device(problem: Problem, options: Namespace, program: str, setting: str) -> Contender:
    if program == OURS:
        return partial(ranking, problem, _gpu(options))
    return partial(_rival, problem, options, program, setting, problem.edges)


def _rival(problem: Problem, options: Namespace, program: str, setting: str, edges: dict) -> Stage:
    algorithm, k, gpu = problem.algorithm, problem.k, _gpu(options)
    if program == TRIAL:
        assert isinstance(algorithm, Diffusion)
        return gpu_trial.diffusion(options.trial, edges["user_item"], algorithm.a, k, gpu)
    walk = problem.walk if edges is problem.edges else walk_of(algorithm, edges)
    return gpu_stock.forms(walk)[program][setting](walk, k, gpu)


def _table(graph: Graph, users: np.ndarray, lists: TopK) -> pd.DataFrame:
    rows, ranks = (used := lists.scores > 0).nonzero()
    ids = {"user_id": graph.users[users[rows]], "item_id": graph.items[lists.items[used]]}
    return pd.DataFrame(ids | {"score": lists.scores[used], "rank": ranks + 1}, copy=False)


def _checked(problem: Problem, seconds: float, asked: np.ndarray, lists: TopK) -> dict[str, Any]:
    error = problem.disagreement(asked, lists)
    row = {"seconds": seconds, "sampled": len(asked) % len(problem.users) or None}
    if error <= AGREEMENT:
        return row | {"disagreement": error}
    return row | {"error": f"its lists differ from the CPU's by {error:.0e}"}
