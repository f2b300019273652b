"""The accuracy of one algorithm, or of several side by side, on held-out rows."""

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.cli import build, methods, results, summary
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.inputs import load_data
from graphrec_torch.cli.terminal import note, progress, say, show_table
from graphrec_torch.data.datasets import Dataset
from graphrec_torch.errors import InputError, check_choice
from graphrec_torch.evaluation import Evaluation, Holdout, evaluate
from graphrec_torch.evaluation.metrics import Metric, parse_metrics
from graphrec_torch.evaluation.splits import GivenTest, LeaveLastOut, RandomSplit, Split, TimeSplit

_USUAL_SPLITS = {"lastfm": TimeSplit("2010-01-01")}
_SPLIT_KEYS = {"random": ("share", "per_user"), "time": ("share", "date", "days"), "last": ()}


def run(config: Config) -> list[dict[str, object]]:
    algorithms, recommender = build.algorithms(config), build.recommender(config)
    metrics = parse_metrics(methods.instantiated(config.to_dict()["metrics"]), config.k)
    results.check_result_path(config)
    searches = not all(isinstance(each, Algorithm) for each in algorithms)
    dataset, split = data_and_split(config, build.needs_queries(algorithms), searches=searches)
    summary.show_data(dataset)
    summary.fact("Test", split)
    if isinstance(split, GivenTest):
        summary.show_columns(split.test, "")
    summary.fact("Device", recommender.device)
    options = {key: getattr(config, key) for key in ("k", "repeats", "clicks", "sample", "seed")}
    with progress("Evaluating") as report:
        options |= {"metrics": metrics, "recommender": recommender, "progress": report}
        evaluation = evaluate(algorithms, dataset.log, split, on_holdout=_show_holdout, **options)
    show(evaluation)
    if config.output is not None:
        results.write_result(config, evaluation.to_dict() | evaluation.record(dataset.name))
    return [{"algorithm": label, **evaluation[label]} for label in evaluation.measurements]


def data_and_split(
    config: Config, queries: bool | None, fallback: Split | None = None, *, searches: bool = False
) -> tuple[Dataset, Split]:
    """The data, and the split that the keys under `split` ask for.

    Without those it is the test file, the named set's usual split, `fallback`, or a random one.
    A run that `searches` for parameters reads the times too, since it may validate by them.
    """
    asked = asked_split(config)
    usual = _USUAL_SPLITS.get(config.data.name) if config.data.path is None else None
    split = asked or usual or fallback or RandomSplit(seed=config.seed)
    by_time = config.data.test_path is None and not isinstance(split, RandomSplit)
    times = True if by_time else None if searches else False
    # Searches decide which users count, and that must not depend on the algorithm.
    dataset = load_data(config, times=times, queries=queries or None)
    if asked and dataset.test is not None:
        note(f"Splitting the training file of {dataset.name}; its own test file is not used.")
    return dataset, split if asked or dataset.test is None else GivenTest(dataset.test)


def show(evaluation: Evaluation) -> None:
    """The algorithms, their metrics, and how each differs from the first."""
    labels = list(evaluation.measurements)
    for runs in evaluation.measurements.values():
        summary.fact("Algorithm", runs[0].algorithm)
        if runs[0].choice is not None:
            say(runs[0].choice)
    runs = evaluation.measurements[labels[0]]
    metrics = list(runs[0].metrics.values())
    found = {label: evaluation[label] for label in labels}
    over = f"{len(runs)} splits" if len(runs) > 1 else "users"
    say(f"\nMean ± standard deviation over {over}" if len(runs) > 1 else "")
    rows = [[str(m), *(_spread(found[label], m) for label in labels)] for m in metrics]
    if any(empty := [found[label].get("empty_lists", 0) for label in labels]):
        rows.append(["empty lists", *(f"{count:,.0f}" for count in empty)])
    show_table(["metric", *labels], rows, figures=True)
    if len(labels) > 1:
        say(f"\nDifference from {labels[0]} ± its 95% interval, paired over {over}")
        rows = [[str(m), *(_difference(found[it], m) for it in labels[1:])] for m in metrics]
        show_table(["metric", *labels[1:]], rows, figures=True)
        say("* The interval excludes zero.")


def _show_holdout(holdout: Holdout) -> None:
    summary.show_graph(holdout.graph)
    items = holdout.targets.indices
    tested = f"{len(holdout.users):,} with {summary.counted(len(items), 'test pairs')}"
    summary.fact("Users", f"{tested}; {holdout.users_skipped:,} other test users skipped")
    if cold := int((holdout.hops.user_item.counts(incoming=True)[items] == 0).sum()):
        summary.fact("", f"{cold:,} of these pairs cannot be hit: the item has no training click")


def asked_split(config: Config) -> Split | None:
    keys = config.split.to_dict()
    by = keys.pop("by")
    given = {key: value for key, value in keys.items() if value is not None and value is not False}
    if by is None and not given:
        return None
    if config.data.test_path is not None:
        config.refuse("split", because="data.test_path gives the test rows")
    by = by or ("time" if given.keys() & {"date", "days"} else "random")
    check_choice("split.by", by, _SPLIT_KEYS)
    for key in given.keys() - _SPLIT_KEYS[by]:
        raise InputError(f"split.{key} would have no effect with split.by={by}. Remove it.")
    if by == "random":
        return RandomSplit(seed=config.seed, **given)
    return TimeSplit(**given) if by == "time" else LeaveLastOut(config.seed)


def _spread(result: dict[str, float], metric: Metric) -> str:
    return metric.format(result[str(metric)], result.get(f"{metric}_std"))


def _difference(result: dict[str, float], metric: Metric) -> str:
    difference, high = result[f"{metric}_diff"], result.get(f"{metric}_diff_high")
    margin = None if high is None else high - difference
    clear = margin is not None and abs(difference) > margin
    return "* " * clear + "+" * (difference > 0) + metric.format(difference, margin)
