"""`evaluate`: algorithms side by side on one or several splits of a log."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

import pandas as pd

from graphrec_torch.data.datasets import Dataset
from graphrec_torch.data.foreign import TableLike
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.evaluation.backtest import Backtest
from graphrec_torch.evaluation.candidates import Candidates, config_of, is_fitted, labelled
from graphrec_torch.evaluation.data import Data, as_rows, is_data, log_or_graph, rows_to_test
from graphrec_torch.evaluation.holdout import Holdout
from graphrec_torch.evaluation.list_tables import measure_table
from graphrec_torch.evaluation.measurement import Measurement
from graphrec_torch.evaluation.metrics import MetricLike, parse_metrics
from graphrec_torch.evaluation.protocols import default_split, excludes_seen, own_test
from graphrec_torch.evaluation.record import Setup, snapshot
from graphrec_torch.evaluation.results import Evaluation
from graphrec_torch.evaluation.splits import GivenTest, RandomSplit, Split, repeated
from graphrec_torch.recommender import Recommender
from graphrec_torch.recommender.arguments import Progress


def evaluate(
    algorithms: Candidates,
    log: Data | Dataset,
    test: Data | Split | None = None,
    *,
    k: int = 10,
    metrics: Iterable[MetricLike] | MetricLike | None = None,
    exclude_seen: bool | None = None,
    history: TableLike | None = None,
    unknown: str = "skip",
    fill: str | None = None,
    repeats: int = 1,
    clicks: Sequence[int] | None = None,
    sample: int | None = None,
    seed: int = 0,
    recommender: Recommender | None = None,
    progress: Progress | None = None,
    on_holdout: Callable[[Holdout], object] | None = None,
    **settings: Any,
) -> Evaluation:
    """Measure one algorithm, a list of them, or a mapping from labels to them.

    Each is an `Algorithm`, its name or an `Auto`; or something trained elsewhere: an operator, a
    table of recommendations, or scores in any form that `Scores` takes.

    `log` may also be a `Dataset`, a `Graph` or a users × items matrix. `test` is a split of it, a
    `Backtest`, or the test data itself. By default a named set keeps its published protocol, a log
    with times is tested on its latest tenth, and any other on a random tenth of its pairs.
    `repeats` draws a random split that many times. `metrics` are names, `Metric`s or functions.

    `Holdout` describes `exclude_seen` (true, unless a named set's protocol says otherwise),
    `history`, `unknown`, `fill` and `clicks`. `sample` narrows the users. Other keywords, such as
    `device` and `catalog`, are `Recommender`'s, or come with `recommender`. `on_holdout` is shown
    the first split before anything is measured.
    """
    candidates, chosen = labelled(algorithms), parse_metrics(metrics, k)
    if sample is not None:
        check_whole("sample", sample, 1)
    if recommender and settings:
        raise InputError(f"Give {', '.join(settings)} to the recommender, or leave that out.")
    if isinstance(log, Dataset):
        settings = {"catalog": log.catalog} | settings
        log, test = log.log, own_test(log) if test is None else test
    recommender = recommender or Recommender(**settings)
    data = log_or_graph(log, recommender)
    exclude_seen = excludes_seen(data, exclude_seen)
    if is_data(test):
        asked: Split = GivenTest(rows_to_test(test, data), history)
    elif history is not None:
        raise InputError("history= needs the test rows as a table, with each history's next items.")
    elif test is not None:
        asked = cast(Split, test)
    elif repeats != 1:
        asked = RandomSplit(seed=seed)
    else:
        asked = default_split(data, seed, exclude_seen, new_users=unknown != "skip")
    splits: Sequence[Split] = repeated(asked, repeats)
    if isinstance(asked, Backtest):
        splits = asked.splits(as_rows(data))
    for label in (label for label, candidate in candidates.items() if is_fitted(candidate)):
        if len(splits) > 1:
            raise InputError(f"{label} was made for one split. Leave out repeats and periods.")
        if test is None:
            warnings.warn(
                f"{label} was made elsewhere, but the test pairs are drawn here from the data "
                "given. If it was trained on those, its figures are too good. Pass the test data.",
                stacklevel=2,
            )
    of_lists = [metric for metric in chosen if not metric.needs_ranks]
    has_table = any(isinstance(candidate, pd.DataFrame) for candidate in candidates.values())
    if has_table and metrics is not None and len(of_lists) < len(chosen):
        name = next(metric for metric in chosen if metric.needs_ranks)
        raise InputError(f"{name} needs every item's score, which a table does not have.")
    serving: dict[str, Any] = {"exclude_seen": exclude_seen, "unknown": unknown, "fill": fill}
    found: dict[str, list[Measurement]] = {label: [] for label in candidates}

    def report(done: int, total: int) -> None:
        if progress:
            runs = len(splits) * len(found)
            progress(sum(map(len, found.values())) * total + done, runs * total)

    for split in splits:
        holdout = Holdout.of(data, split, recommender, clicks=clicks, **serving)
        holdout = holdout.sample(sample, seed)
        if on_holdout and split is splits[0]:
            on_holdout(holdout)
        for label, candidate in candidates.items():
            found[label].append(
                measure_table(holdout, candidate, of_lists, named=metrics is not None)
                if isinstance(candidate, pd.DataFrame)
                else holdout.measure(candidate, chosen, progress=report)
            )
    for label, (run, *_) in found.items():
        if run.algorithm is not None and 2 * run.empty_lists > run.users:
            warnings.warn(
                f"{label} gave empty lists to {run.empty_lists:,} of {run.users:,} users, which "
                "count as misses. Only items with a score above zero are listed.",
                stacklevel=2,
            )
    configs = {label: config_of(candidate) for label, candidate in candidates.items()}
    reading = recommender.weights, recommender.fold_queries, recommender.edges
    options = {"seed": seed, "repeats": repeats, "sample": sample, "clicks": clicks}
    options |= {key: value for key, value in serving.items() if value not in (True, "skip", None)}
    setup = Setup(
        configs, snapshot(data), asked, *reading, {**options, "device": recommender.device}
    )
    return Evaluation(found, setup, [str(split) for split in splits])
