"""The accuracy of one algorithm, or of several side by side, on held-out rows."""

from functools import partial

from graphrec_torch.cli import build, methods, results, summary
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.inputs import load_data
from graphrec_torch.cli.terminal import note, progress, say, show_table
from graphrec_torch.data.datasets import Dataset
from graphrec_torch.errors import InputError, check_choice
from graphrec_torch.evaluation import Backtest, Evaluation, Holdout, SessionSplit, evaluate
from graphrec_torch.evaluation.holdout import check_serving
from graphrec_torch.evaluation.metrics import Metric, parse_metrics
from graphrec_torch.evaluation.protocols import default_split, excludes_seen, own_test, published
from graphrec_torch.evaluation.splits import GivenTest, LeaveLastOut, RandomSplit, Split, TimeSplit
from graphrec_torch.graph.catalog import has_catalog

_SPLIT_KEYS = {
    "random": ("share", "per_user"),
    "time": ("share", "date", "days"),
    "last": ("withhold_previous",),
    "sessions": ("share",),
    "backtest": ("share", "periods", "period_days"),
}
_PASSED_ON = "k", "repeats", "clicks", "sample", "seed", "exclude_seen", "unknown", "fill"


def run(config: Config) -> list[dict[str, object]]:
    algorithms, recommender = build.algorithms(config), build.recommender(config)
    metrics = parse_metrics(methods.instantiated(config.to_dict()["metrics"]), config.k)
    results.check_result_path(config)
    check_serving(config.exclude_seen is None or config.exclude_seen, config.unknown, config.fill)
    times = True if "trending" in (config.unknown, config.fill) else build.needs_times(algorithms)
    dataset, split = data_and_split(
        config,
        build.needs_queries(algorithms),
        times,
        None if config.repeats == 1 else RandomSplit(seed=config.seed),
        new_users=config.unknown != "skip",
    )
    summary.show_data(dataset)
    repeats = "" if excludes_seen(dataset.log, config.exclude_seen) else ", repeats included"
    summary.fact("Test", f"{split}{repeats}")
    if isinstance(split, GivenTest):
        summary.show_columns(split.test, "")
    summary.fact("Device", recommender.device)
    options = {key: getattr(config, key) for key in _PASSED_ON}
    with progress("Evaluating") as report:
        options |= {"metrics": metrics, "recommender": recommender, "progress": report}
        evaluation = evaluate(algorithms, dataset.log, split, on_holdout=_show_holdout, **options)
    is_backtest = isinstance(split, Backtest)
    show(evaluation, "periods" if is_backtest else "splits")
    if is_backtest:
        _show_periods(evaluation)
    if config.output is not None:
        periods = {"periods": evaluation.split_records()} if is_backtest else {}
        results.write_result(
            config, evaluation.to_dict() | periods | evaluation.record(dataset.name)
        )
    return [{"algorithm": label, **evaluation[label]} for label in evaluation.measurements]


def data_and_split(
    config: Config,
    queries: bool | None,
    times: bool | None,
    fallback: Split | None = None,
    *,
    new_users: bool = False,
) -> tuple[Dataset, Split]:
    """The data, and the split that the keys under `split` ask for.

    Without those it is the test file, or else `default_split`. A `fallback` replaces that, but not
    a named set's cut by time or order. `queries` and `times` are what the algorithms need.
    On a user's log, `split.share` alone changes the size of the default test, and not its kind.
    """
    asked = asked_split(config)
    at_random = isinstance(asked, RandomSplit)
    only_share = at_random and not (config.split.by or config.split.per_user or fallback)
    if config.data.test_path is None and (only_share or not at_random):
        times = True if asked and not only_share else times or None
    # Searches decide which users count, and that must not depend on the algorithm.
    dataset = load_data(config, times=times, queries=queries or None)
    if asked and dataset.test is not None:
        note(f"Splitting the training file of {dataset.name}; its own test file is not used.")
    usual = published(dataset.log)
    exclude_seen = excludes_seen(dataset.log, config.to_dict().get("exclude_seen"))
    default = partial(default_split, dataset.log, config.seed, exclude_seen, new_users)
    if only_share and usual is None and dataset.test is None:
        return dataset, default(config.split.share)
    if split := asked or own_test(dataset):
        return dataset, split
    if fallback and (usual is None or isinstance(usual.split, RandomSplit)):
        return dataset, fallback
    return dataset, default()


def show(evaluation: Evaluation, splits: str = "splits") -> None:
    """The algorithms, their metrics, and how each differs from the first."""
    labels = list(evaluation.measurements)
    for runs in evaluation.measurements.values():
        summary.fact("Algorithm", runs[0].algorithm)
        if runs[0].choice is not None:
            say(runs[0].choice)
    runs = evaluation.measurements[labels[0]]
    metrics = list(runs[0].metrics.values())
    found = {label: evaluation[label] for label in labels}
    over = f"{len(runs)} {splits}" if len(runs) > 1 else "users"
    say(f"\nMean ± standard deviation over {over}" if len(runs) > 1 else "")
    rows = [[str(m), *(_spread(found[label], m) for label in labels)] for m in metrics]
    if any(empty := [found[label].get("empty_lists", 0) for label in labels]):
        rows.append(["empty lists", *(f"{count:,.0f}" for count in empty)])
    show_table(["metric", *labels], rows, figures=True)
    for group in ("returning", "new"):
        if users := found[labels[0]].get(f"users_{group}"):
            say(f"\nOf the {users:,.0f} {group} users alone")
            cells = [[found[label].get(f"{m}_{group}") for label in labels] for m in metrics]
            rows = [
                [str(m), *("" if value is None else m.format(value) for value in values)]
                for m, values in zip(metrics, cells, strict=True)
            ]
            show_table(["metric", *labels], rows, figures=True)
    if len(labels) > 1:
        say(f"\nDifference from {labels[0]} ± its 95% interval, paired over {over}")
        rows = [[str(m), *(_difference(found[it], m) for it in labels[1:])] for m in metrics]
        show_table(["metric", *labels[1:]], rows, figures=True)
        say("* The interval excludes zero.")


def _show_periods(evaluation: Evaluation) -> None:
    """The first metric, period by period."""
    periods = list(zip(*evaluation.measurements.values(), strict=True))
    metric = next(iter(periods[0][0].metrics.values()))
    say(f"\n{metric} in each period")
    rows = [
        [period, f"{runs[0].users:,}", *(metric.format(run[metric]) for run in runs)]
        for period, runs in zip(evaluation.splits, periods, strict=True)
    ]
    show_table(["period", "users", *evaluation.measurements], rows, figures=True)


def _show_holdout(holdout: Holdout) -> None:
    summary.show_graph(holdout.graph)
    items = holdout.targets.indices
    tested = f"{len(holdout.users):,} with {summary.counted(len(items), 'test pairs')}"
    summary.fact("Users", f"{tested}; {holdout.users_skipped:,} other test users skipped")
    if cold := int((holdout.hops.user_item.counts(incoming=True)[items] == 0).sum()):
        fate = "need the catalog" if has_catalog(holdout.graph) else "cannot be hit"
        summary.fact("", f"{cold:,} of these pairs {fate}: the item has no training click")


def asked_split(config: Config) -> Split | None:
    keys = config.split.to_dict()
    by = keys.pop("by")
    given = {key: value for key, value in keys.items() if value is not None and value is not False}
    if by is None and not given:
        return None
    if config.data.test_path is not None:
        config.refuse("split", because="data.test_path gives the test rows")
    if by is None:
        implied = (kind for kind, own in _SPLIT_KEYS.items() if given.keys() & set(own) - {"share"})
        by = next(implied, "random")
    check_choice("split.by", by, _SPLIT_KEYS)
    for key in given.keys() - _SPLIT_KEYS[by]:
        raise InputError(f"split.{key} would have no effect with split.by={by}. Remove it.")
    if by == "random":
        return RandomSplit(seed=config.seed, **given)
    if by == "backtest":
        return Backtest(days=given.pop("period_days", None), **given)
    if by == "last":
        return LeaveLastOut(config.seed, **given)
    return TimeSplit(**given) if by == "time" else SessionSplit(**given)


def _spread(result: dict[str, float], metric: Metric) -> str:
    return metric.format(result[str(metric)], result.get(f"{metric}_std"))


def _difference(result: dict[str, float], metric: Metric) -> str:
    difference, high = result[f"{metric}_diff"], result.get(f"{metric}_diff_high")
    margin = None if high is None else high - difference
    clear = margin is not None and abs(difference) > margin
    return "* " * clear + "+" * (difference > 0) + metric.format(difference, margin)
