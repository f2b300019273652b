"""Figures 3 to 7 of Chen et al., Personalized Video Recommendation Through Tripartite Graph
Propagation, 2012."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from graphrec_torch.algorithms import Algorithm, Tripartite
from graphrec_torch.data.datasets import Dataset
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.candidates import labelled
from graphrec_torch.evaluation.experiments.figures import Chart
from graphrec_torch.evaluation.experiments.report import Marked, Report, Section
from graphrec_torch.evaluation.holdout import Holdout
from graphrec_torch.evaluation.intervals import paired_margin
from graphrec_torch.evaluation.measurement import Measurement, mean_curves
from graphrec_torch.evaluation.metrics import HitAccumulation
from graphrec_torch.evaluation.splits import Split
from graphrec_torch.graph.vocabulary import Vocabulary
from graphrec_torch.recommender import Chooser
from graphrec_torch.recommender.arguments import Progress
from graphrec_torch.recommender.model import Model

ACCUMULATED = HitAccumulation.k
HITS, TOTAL = f"hits@{ACCUMULATED}", "hit_accumulation"
SHOWN = 30  # of the example user's queries and test items


def report(
    holdout: Holdout,
    split: Split,
    dataset: Dataset,
    algorithms: Sequence[Algorithm | Chooser],
    iterations: Sequence[int],
    alphas: Sequence[float],
    user: str | int | None,
    k: int,
    progress: Progress,
) -> Report:
    """The sweeps vary the first tripartite among `algorithms`. `user`'s first k items are shown."""
    candidates = labelled(algorithms)
    base = next((each for each in algorithms if isinstance(each, Tripartite)), Tripartite())
    by_t = [replace(base, iterations=count) for count in iterations]
    by_alpha = [replace(base, alpha=alpha) for alpha in alphas]
    row = None if user is None else _row_of(holdout, user)
    jobs, measured = [*candidates.values(), *by_t, *by_alpha], []
    for done, algorithm in enumerate(jobs):
        progress(done, len(jobs))
        measured.append(holdout.measure(algorithm, [HITS, TOTAL, "hits"], k))
    results = iter(measured)
    main = {label: next(results) for label in candidates}
    facts = {
        "Test": split,
        "Graph": holdout.graph,
        "Users": f"{len(holdout.users):,} with {len(holdout.targets.indices):,} test pairs; "
        f"{holdout.users_skipped:,} skipped",
    }
    t_label, t_note = "Iterations T", f"With α = {base.alpha:g}."
    alpha_label, alpha_note = "Trade-off α", f"With T = {base.iterations}."
    sections = [
        _table(main),
        *_curves(main),
        _sweep("iterations", t_label, t_note, iterations, [next(results) for _ in by_t]),
        _sweep("alpha", alpha_label, alpha_note, alphas, list(results)),
        _example(holdout, dataset, main, row, k),
    ]
    return Report("chen2012", "Tripartite propagation (Chen et al. 2012)", facts, sections)


def _table(main: Mapping[str, Measurement]) -> Section:
    baseline, first = next(iter(main.items()))
    rows, shown = [], []
    for label, run in main.items():
        gain, settings = run[TOTAL] - first[TOTAL], str(run.algorithm)
        margin = paired_margin([run.estimates[TOTAL]], [first.estimates[TOTAL]])
        rows.append((label, run[HITS], run[TOTAL], gain, margin, settings))
        gap = "" if run is first else "+" * (gain > 0) + HitAccumulation().format(gain, margin)
        shown.append((label, f"{run[HITS]:,}", f"{run[TOTAL]:,}", gap, settings))
    columns = ["algorithm", HITS, TOTAL, "difference", "margin", "settings"]
    heads = ["algorithm", HITS, "hit accumulation", f"against {baseline}", "settings"]
    text = (
        f"Hit accumulation sums hits@k for k = 1 to {ACCUMULATED}. Differences come with their 95% "
        "interval, paired over users. No setting was tuned on the test rows. The paper's own log "
        "is private, so it has no figures to set beside these."
    )
    numbers, table = pd.DataFrame(rows, columns=columns), pd.DataFrame(shown, columns=heads)
    return Section("table", "Hits", text, numbers, table=table)


def _curves(main: Mapping[str, Measurement]) -> list[Section]:
    curves = mean_curves({label: [run] for label, run in main.items()})
    curves = curves[curves["k"] <= ACCUMULATED]

    def chart(x: str, y: str, x_label: str, y_label: str) -> Chart:
        lines = {label: curves.loc[curves["algorithm"] == label, [x, y]] for label in main}
        return Chart(x_label, y_label, lines)

    return [
        Section(
            "hits",
            "Hits against k",
            "A hit is a recommended item that the user went on to click, and had not before.",
            curves[["algorithm", "k", "hits"]],
            chart("k", "hits", "List length k", "Hits"),
        ),
        Section(
            "precision-recall",
            "Precision against recall",
            "Pooled over users: hits / (k × users) against hits / test pairs, for each k.",
            curves[["algorithm", "k", "precision", "recall"]],
            chart("recall", "precision", "Recall", "Precision"),
        ),
    ]


def _sweep(
    parameter: str, label: str, note: str, values: Sequence[float], runs: Sequence[Measurement]
) -> Section:
    found = {metric: [run[metric] for run in runs] for metric in (TOTAL, HITS)}
    numbers = pd.DataFrame({parameter: values} | found).sort_values(parameter)
    best, symbol = numbers.loc[numbers[TOTAL].idxmax()], label.split()[-1]
    text = (
        f"{note} The highest point is {best[TOTAL]:,.0f}, at {symbol} = {best[parameter]:g}. As in "
        "the paper, it is read from the test rows. The vertical axis does not start at zero."
    )
    chart = Chart(label, "Hit accumulation", {"tripartite": numbers[[parameter, TOTAL]]})
    return Section(parameter, f"Hit accumulation against {symbol}", text, numbers, chart)


def _row_of(holdout: Holdout, user: str | int) -> int:
    rows = (holdout.users == int(holdout.graph.find("users", [user])[0])).nonzero()
    if not len(rows):
        raise InputError(
            f"user={user} is not among the users evaluated, who have training rows and a new "
            "test item. Name another, or leave it out."
        )
    return int(rows)


def _example(
    holdout: Holdout, dataset: Dataset, main: Mapping[str, Measurement], row: int | None, k: int
) -> Section:
    graph, why = holdout.graph, ""
    if row is None:
        hits = np.array([run.estimates[f"hits@{k}"].amounts for run in main.values()])
        row = int(hits.sum(0).argmax())
        why = " This is the user with the most hits over all methods, and no typical one."
    user, wanted = holdout.users[row : row + 1], holdout.targets.span(row, row + 1).indices.tolist()
    lists = []
    for label, run in main.items():
        model = Model(Algorithm.from_config(run.algorithm), holdout.hops)
        ((_, items, _),) = model.engine.top_k(
            model.profiles(user), k, holdout.seen.span(row, row + 1)
        )
        lists += [(label, at, item) for at, item in enumerate(items[0].tolist(), 1) if item >= 0]
    numbers = pd.DataFrame(lists, columns=["algorithm", "rank", "item"])
    listed = numbers.pop("item").to_numpy(np.int64)
    user_id = graph.users[int(user)]
    numbers = numbers.assign(
        user_id=user_id,
        item_id=graph.items[listed],
        title=_named(graph.items[listed], dataset.titles),
        hit=np.isin(listed, wanted),
    )
    table = pd.DataFrame("", range(1, max(numbers["rank"], default=0) + 1), list(main), object)
    for each in numbers.itertuples():
        table.loc[each.rank, each.algorithm] = Marked(each.title) if each.hit else each.title
    queries = graph.queries[holdout.hops.user_query.rows().take(user).indices.tolist()]
    text = (
        f"User {user_id} searched for: {_some(_named(queries, dataset.query_titles))}. "
        f"Their new items in the test rows: {_some(_named(graph.items[wanted], dataset.titles))}. "
        f"Hits are marked.{why}"
    )
    return Section("user", "One user's lists", text, numbers, table=table.reset_index(names="rank"))


def _named(ids: pd.Index, titles: pd.Series | None) -> list[str]:
    """Each id's title, or else the id itself."""
    if titles is None:
        return [str(each) for each in ids]
    rows = Vocabulary.given("titles", titles.index).find(ids)
    return [str(each if at < 0 else titles.iloc[at]) for each, at in zip(ids, rows, strict=True)]


def _some(names: list[str]) -> str:
    more = f", and {len(names) - SHOWN:,} more" if len(names) > SHOWN else ""
    return "; ".join(names[:SHOWN]) + more or "nothing"
