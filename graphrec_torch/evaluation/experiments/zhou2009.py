"""The table and both figures of Zhou, Personal Recommendation in User-Object Networks, 2009."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import pandas as pd
import torch

from graphrec_torch.algorithms import Algorithm, Diffusion
from graphrec_torch.evaluation.candidates import labelled
from graphrec_torch.evaluation.experiments.figures import Chart
from graphrec_torch.evaluation.experiments.report import Report, Section
from graphrec_torch.evaluation.holdout import Holdout
from graphrec_torch.evaluation.metrics import RankingScore
from graphrec_torch.evaluation.splits import Split
from graphrec_torch.kernels.ranks import average_ranks
from graphrec_torch.recommender import Recommender
from graphrec_torch.recommender.arguments import Progress
from graphrec_torch.recommender.model import Model

SCORE = "ranking_score"


def report(
    log: pd.DataFrame,
    splits: Sequence[Split],
    recommender: Recommender,
    methods: Mapping[Algorithm, float | None],
    betas: Sequence[float],
    a_values: Sequence[float],
    progress: Progress,
) -> Report:
    """`methods` are the table's rows, each with the published score to show beside it, or None."""
    by_beta, by_a = [Diffusion(beta=b) for b in betas], [Diffusion(a=a) for a in a_values]
    runs = []
    for number, split in enumerate(splits):
        progress(number, len(splits))
        holdout = Holdout.of(log, split, recommender)
        found: dict[Algorithm, float] = dict(zip(by_a, sweep_a(holdout, a_values), strict=True))
        for algorithm in (each for each in (*methods, *by_beta) if each not in found):
            found[algorithm] = holdout.measure(algorithm, SCORE)[SCORE]
        runs.append(found)

    def scores(algorithms: Sequence[Algorithm]) -> pd.DataFrame:
        each = pd.DataFrame(
            {f"split_{n}": [run[it] for it in algorithms] for n, run in enumerate(runs, 1)}
        )
        return pd.DataFrame({SCORE: each.mean(axis=1), "std": each.std(axis=1)}).join(each)

    pairs = holdout.graph.user_item._nnz() + len(holdout.targets.indices)
    facts = {
        "Test": f"{splits[0]}" + f", and {len(splits) - 1} more seeds" * (len(splits) > 1),
        "Size": f"{len(holdout.graph.users):,} users, {len(holdout.graph.items):,} items, "
        f"{pairs:,} pairs in training or tested",
    }
    sections = [
        _table(scores(list(methods)), methods),
        _sweep("beta", "β", betas, scores(by_beta), methods, "Each item starts with degree^β."),
        _sweep("a", "a", a_values, scores(by_a), methods, "The scores are (W + aW²) f."),
    ]
    return Report("zhou2009", "Mass diffusion (Zhou 2009)", facts, sections)


@torch.no_grad()
def sweep_a(holdout: Holdout, a_values: Sequence[float]) -> list[float]:
    """The ranking score of W + aW² for each a, from one W f and one W² f for each user."""
    model, threads = Model(Diffusion(), holdout.hops), holdout.hops.settings.thread_count()

    def ranks() -> Iterator[torch.Tensor]:
        for first, block in model.engine.scores(model.profiles(holdout.users)):
            once = block.to(holdout.graph.device)
            twice, span = model.operator(once), (first, first + len(once))
            rows = holdout.targets.span(*span), holdout.seen.span(*span)
            yield torch.stack([average_ranks(once + a * twice, *rows, threads) for a in a_values])

    each_a = torch.cat(list(ranks()), 1)
    cards = [holdout.scorecard([RankingScore()]) for _ in a_values]
    for card, row in zip(cards, each_a, strict=True):
        card.add_ranks(row)
    return [card.measurement(holdout.users_skipped)[SCORE] for card in cards]


def _table(scores: pd.DataFrame, methods: Mapping[Algorithm, float | None]) -> Section:
    names = pd.DataFrame({"method": list(labelled(list(methods))), "paper": list(methods.values())})
    numbers = names.dropna(axis=1, how="all").join(scores)
    ours = [
        RankingScore().format(mean, None if pd.isna(std) else std)
        for mean, std in zip(scores[SCORE], scores["std"], strict=True)
    ]
    table = pd.DataFrame({"method": names["method"], "ranking score": ours})
    if "paper" in numbers:
        table["paper"] = [
            f"{value:#.3g}" if value >= 0.1 else f"{value:g}" for value in names.paper
        ]
    text = (
        "A test item's rank among its user's unseen items, as a share of their number; lower is "
        "better. Mean ± standard deviation over the splits."
    )
    return Section("table", "Ranking score", text, numbers, table=table)


def _sweep(
    parameter: str,
    symbol: str,
    values: Sequence[float],
    scores: pd.DataFrame,
    methods: Mapping[Algorithm, float | None],
    meaning: str,
) -> Section:
    numbers = pd.DataFrame({parameter: values}, dtype=float).join(scores).sort_values(parameter)
    best = numbers.loc[numbers[SCORE].idxmin()]
    published = [
        (getattr(method, parameter), paper)
        for method, paper in methods.items()
        if paper is not None
        and isinstance(method, Diffusion)
        and replace(method, **{parameter: 0}) == Diffusion()
    ]
    line = {"This run": numbers[[parameter, SCORE, "std"]]}
    marks = {"Zhou (2009)": published} if published else {}
    text = (
        f"{meaning} The lowest point is {best[SCORE]:.4f}, at {symbol} = {best[parameter]:g}. "
        "As in the paper, it is read from the test rows. The band is one standard deviation."
    )
    chart = Chart(symbol, "Ranking score ⟨r⟩", line, marks)
    return Section(parameter, f"Ranking score against {symbol}", text, numbers, chart)
