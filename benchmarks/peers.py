"""Exact top-k lists for every user: this package beside its peers, in one run.

    python benchmarks/peers.py [--device cuda] [--threads N] [--output FILE.json] [DATA:METHOD ...]

On a CPU the clock runs from SciPy matrices to the lists, which for us is `fit` and `recommend`.
On a GPU the graph is on the device before it starts, and the lists stay there. Each peer's
settings are tried on a sample of users, and its best is timed. A run that would pass `--limit`
seconds is timed on a random sample and scaled, and says so. Scores must agree to give a ratio.
A synthetic log takes a scale, as in ratings-20m*0.3:W.
"""

import argparse
import json
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from problems import METHODS, edge_sets, walk_of
from threadpoolctl import threadpool_limits

from graphrec_torch import Graph, Recommender
from graphrec_torch.benchmark.measuring import AGREEMENT, disagreement, machine, score_matrix, timed
from graphrec_torch.engine.settings import choose_device

JOBS = [
    *(
        f"{data}:{method}"
        for method in ("W", "W+aW2")
        for data in ("gowalla", "yelp2018", "ml-1m-split")
    ),
    "ratings-20m*0.3:W",
    "search-sample:tripartite",
    "search-full:tripartite",
]
MOST_USERS = 1 << 18  # that any program is timed on, on a CPU
# Setting up returns a stage; staging some users returns the run that is timed.
Contender = Callable[[], Callable[[np.ndarray], Callable[[], Any]]]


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
        ratio = f"{self.ratio:.1f}×" if self.ratio else f"scores differ by {self.disagreement:.0e}"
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


def ranking(recommender: Recommender, users: torch.Tensor | None, k: int) -> Callable[[], Any]:
    """The users' best scores, left on the device."""
    model = recommender.model
    rows = model.profiles(users), k, model.seen(users)
    return lambda: torch.cat([lists.scores for lists in model.engine.top_k(*rows)])


def ours(
    method: str, edges: dict, users: np.ndarray, options: argparse.Namespace
) -> tuple[float, np.ndarray]:
    """The seconds for all users, scaled if `users` is a sample, and the scores of `users`."""
    (algorithm, k), everyone = METHODS[method], edges["user_item"].shape[0]
    recommender = Recommender(algorithm, options.device, threads=options.threads)

    def run() -> Any:
        return recommender.fit(Graph(**edges)).recommend(
            users if len(users) < everyone else None, k
        )

    if options.device != "cpu":
        run = ranking(recommender.fit(Graph(**edges)), None, k)
    seconds, lists = timed(run, 1)  # a warm-up, unless it was too long to repeat
    if seconds < options.limit:
        seconds, lists = timed(run, options.repeats * (3 if seconds < 1 else 1))
    if options.device == "cpu":
        return seconds * everyone / len(users), score_matrix(lists, recommender.graph.users, k)
    return seconds, lists.cpu().numpy()


def contenders(
    method: str, edges: dict, options: argparse.Namespace
) -> dict[str, dict[str, Contender]]:
    algorithm, k = METHODS[method]
    walk = partial(walk_of, algorithm, edges)

    def plain() -> Any:
        recommender = Recommender(algorithm, options.device, backend="torch").fit(Graph(**edges))
        return lambda users: ranking(recommender, torch.from_numpy(users).to(recommender.device), k)

    if options.device == "cpu":
        import cpu_peers

        found = cpu_peers.peers(method, walk())

        def contender(prepare: Any) -> Any:
            rank = prepare(walk(), k, options.threads)
            return lambda users: partial(rank, users)

        if method == "tripartite":
            found["SciPy, products alone"] = {
                f"no ranking, blocks of {size}": lambda walk, k, threads, size=size: (
                    cpu_peers.scipy_products_alone(walk, threads, size)
                )
                for size in (64, 512)
            }
    else:
        import gpu_stock

        found = gpu_stock.forms(walk())

        def contender(prepare: Any) -> Any:
            return prepare(walk(), k, choose_device(options.device))

    return {
        name: {setting: partial(contender, prepare) for setting, prepare in settings.items()}
        for name, settings in found.items()
    } | {"backend=torch": {"sparse COO @ dense": plain}}


def estimate(contender: Contender, users: np.ndarray, on_gpu: bool) -> tuple[float, float]:
    """The fixed seconds and the seconds a user, from samples that grow until they take a while."""
    setup, stage = timed(contender, 1)
    stage(users[:2])()
    fixed, size = timed(stage(users[:2]), 1)[0], 4096 if on_gpu else 256
    while (seconds := timed(stage(users[:size]), 1)[0]) - fixed < 0.3 and size < len(users):
        size *= 4
    return fixed + setup * (not on_gpu), max(seconds - fixed, 1e-9) / min(size, len(users))


def compare(job: str, options: argparse.Namespace) -> Iterator[Result]:
    data, method = job.split(":")
    name, _, scale = data.partition("*")
    edges, on_gpu = edge_sets(name, float(scale or 1)), options.device != "cpu"
    everyone = edges["user_item"].shape[0]
    users = np.random.default_rng(0).permutation(everyone)[: None if on_gpu else MOST_USERS]
    our_seconds, reference = ours(method, edges, users, options)
    yield Result(
        data, method, "graphrec-torch", "defaults", our_seconds, len(users) % everyone or None
    )
    for name, settings in contenders(method, edges, options).items():
        guesses = {}
        for setting, contender in settings.items():
            try:
                guesses[setting] = estimate(contender, users, on_gpu)
            except (RuntimeError, MemoryError) as error:
                print(f"{name}, {setting}, failed: {str(error).splitlines()[0]}")
        if not guesses:
            continue
        setting = min(guesses, key=lambda key: guesses[key][0] + guesses[key][1] * everyone)
        (fixed, each), contender = guesses[setting], settings[setting]
        count = len(users)
        if each * count > options.limit:
            count = min(max(int(options.limit / each / options.repeats), 256), count)
        asked = np.sort(users[:count])
        setup, stage = timed(contender, 1 if on_gpu or fixed > options.limit else options.repeats)
        seconds, scores = timed(stage(asked), options.repeats)
        if count < everyone:
            start, _ = timed(stage(asked[:2]), options.repeats)
            seconds += max(seconds - start, 0) * (everyone / count - 1)
        seconds += setup * (not on_gpu)
        scores = scores.cpu().numpy() if isinstance(scores, torch.Tensor) else scores
        error = disagreement(scores, reference[asked]) if scores.ndim == 2 else None
        ratio = seconds / our_seconds if error is None or error <= AGREEMENT else None
        yield Result(data, method, name, setting, seconds, count % everyone or None, error, ratio)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", default=JOBS, help=f"methods: {', '.join(METHODS)}")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--limit", type=float, default=8)
    parser.add_argument("--output", type=Path)
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        parser.error("there is no usable GPU")
    warnings.filterwarnings("ignore", "Sparse CSR tensor support")
    torch.set_num_threads(options.threads)
    report: dict[str, Any] = {
        "machine": machine(),
        "device": options.device,
        "threads": options.threads,
    }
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
