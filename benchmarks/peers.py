"""Exact top-k lists for every user, on the CPU: this package beside its peers, in one run.

    python benchmarks/peers.py [--threads N] [--output FILE.json] [DATA:METHOD ...]

The clock runs from SciPy matrices to the lists, which for us is `fit` and `recommend`. Each peer's
settings are tried on a sample of users, and its best is timed. A run that would pass `--limit`
seconds is timed on a random sample and scaled, and says so. Lists must agree to give a ratio.
A synthetic log takes a scale, as in ratings-20m*0.3:W.
"""

import argparse
import json
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cpu_peers
import torch
from problems import METHODS, Problem, joined, ranking, walk_of
from threadpoolctl import threadpool_limits
from timing import Contender, Stage, Stopwatch

from graphrec_torch import Graph, Recommender
from graphrec_torch.benchmark.agreement import AGREEMENT
from graphrec_torch.benchmark.measuring import machine, timed

JOBS = [
    *(
        f"{data}:{method}"
        for method in ("W", "W+aW2")
        for data in ("gowalla", "yelp2018", "ml-1m-split")
    ),
    "shop:W",
    "ratings-20m*0.3:W",
    "search-sample:tripartite",
    "search-full:tripartite",
    "search-full:tripartite@10",
]
MOST_USERS = 1 << 16  # that a peer is timed on; for more, our tables are streamed
CPU = torch.device("cpu")
PLAIN, UNRANKED = "backend=torch", "SciPy, products alone"


@dataclass(frozen=True)
class Result:
    data: str
    method: str
    name: str
    setting: str
    seconds: float
    sampled: int | None = None
    disagreement: float | None = 0.0
    ratio: float | None = 1.0

    def __str__(self) -> str:
        ratio = f"{self.ratio:.1f}×" if self.ratio else f"lists differ by {self.disagreement:.0e}"
        scaled = f"; scaled from {self.sampled:,} users" if self.sampled else ""
        cells = (
            self.data,
            self.method,
            self.name,
            f"{self.seconds:.4g}",
            ratio,
            self.setting + scaled,
        )
        return f"| {' | '.join(cells)} |"


def ours(problem: Problem, options: argparse.Namespace) -> float:
    """The seconds for all users. A sample would hide the users who are equal."""
    recommender = Recommender(problem.algorithm, CPU, threads=options.threads)

    def run() -> None:
        recommender.fit(Graph(**problem.edges))
        if len(problem.users) <= MOST_USERS:
            recommender.recommend(k=problem.k)
        else:
            deque(recommender.recommendations(k=problem.k).tables(), maxlen=0)

    seconds, _ = timed(run, 1)  # a warm-up, unless it was too long to repeat
    if seconds < options.limit:
        seconds, _ = timed(run, options.repeats * (3 if seconds < 1 else 1))
    return seconds


def contenders(problem: Problem, threads: int) -> dict[str, dict[str, Contender]]:
    def contender(prepare: Callable[..., Any]) -> Stage:
        rank = prepare(walk_of(problem.algorithm, problem.edges), problem.k, threads)
        return lambda users: partial(rank, users)

    found = cpu_peers.peers(problem.method, problem.walk)
    if problem.method.startswith("tripartite"):
        found[UNRANKED] = {
            f"no ranking, blocks of {size}": partial(cpu_peers.scipy_products_alone, size=size)
            for size in (64, 512)
        }
    return {
        name: {setting: partial(contender, prepare) for setting, prepare in settings.items()}
        for name, settings in found.items()
    } | {PLAIN: {"sparse COO @ dense": partial(ranking, problem, CPU, "torch")}}


def compare(job: str, options: argparse.Namespace) -> Iterator[Result]:
    problem = Problem(job, MOST_USERS)
    users, everyone = problem.users[:MOST_USERS], len(problem.users)
    watch = Stopwatch(users, everyone, CPU, options.repeats, options.limit)
    result, our_seconds = (
        partial(Result, problem.data, problem.method),
        ours(problem, options),
    )
    yield result("graphrec-torch", "defaults", our_seconds)
    for name, settings in contenders(problem, options.threads).items():
        guesses = {}
        for setting, contender in settings.items():
            try:
                guesses[setting] = watch.estimate(contender)
            except (RuntimeError, MemoryError) as error:
                print(f"{name}, {setting}, failed: {str(error).splitlines()[0]}")
        if not guesses:
            continue
        setting = min(guesses, key=lambda key: guesses[key].setup + guesses[key].running(everyone))
        asked, slow = watch.sample(guesses[setting]), guesses[setting].setup > options.limit
        seconds, lists = watch.whole(settings[setting], asked, slow)
        lists = joined(lists) if name == PLAIN else lists
        difference = problem.disagreement(asked, lists) if name != UNRANKED else None
        ratio = seconds / our_seconds if difference is None or difference <= AGREEMENT else None
        yield result(name, setting, seconds, len(asked) % everyone or None, difference, ratio)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", default=JOBS, help=f"methods: {', '.join(METHODS)}")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--limit", type=float, default=8)
    parser.add_argument("--output", type=Path)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    report: dict[str, Any] = {"machine": machine(), "threads": options.threads}
    print(
        report, "\n\n| Data | Method | Program | Seconds | Ratio | Setting |\n" + "|---" * 6 + "|"
    )
    with threadpool_limits(options.threads):
        for result in (result for job in options.jobs for result in compare(job, options)):
            print(result, flush=True)
            report.setdefault("results", []).append(asdict(result))
            if options.output:
                options.output.write_text(json.dumps(report, indent=1) + "\n")


if __name__ == "__main__":
    main()
