"""A paper's tables and figures, as a report."""

from typing import Any

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.cli import build, results, saved, summary
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.inputs import input_paths, load_data
from graphrec_torch.cli.tasks.evaluate import data_and_split
from graphrec_torch.cli.terminal import progress, say, show_table
from graphrec_torch.data.datasets import Dataset
from graphrec_torch.errors import InputError, check_number, check_whole
from graphrec_torch.evaluation import Holdout, RandomSplit, TimeSplit
from graphrec_torch.evaluation.experiments import chen2012, zhou2009
from graphrec_torch.evaluation.experiments.report import Report
from graphrec_torch.evaluation.splits import Split, repeated
from graphrec_torch.output.files import check_output
from graphrec_torch.recommender import Recommender

_Outcome = tuple[Dataset, list[Algorithm], Split, Report]


def run(config: Config) -> None:
    if config.experiment is None:
        raise InputError("Name the experiment: experiment=zhou2009 or experiment=chen2012.")
    if config.output is None:
        raise InputError("An experiment writes a report. Name its folder, as in output=report/.")
    check_output(config.output, input_paths(config), folder=True)
    recommender = build.recommender(config)
    experiment = {"zhou2009": _zhou, "chen2012": _chen}[config.experiment]
    dataset, algorithms, split, report = experiment(config, recommender)
    about = {"Data": f"{dataset.name}. {dataset.credit}".strip(), "Device": recommender.device}
    record = results.record(config, algorithms, dataset, split, recommender)
    record["data"] |= dataset.log.attrs["source"]
    page = report.write(config.output, about, record | {"config": saved.as_dict(config)})

    summary.show_data(dataset)
    for label, fact in {**report.facts, "Device": recommender.device}.items():
        summary.fact(label, fact)
    if (table := report.sections[0].table) is not None:
        say()
        show_table(table.columns, table.itertuples(index=False))
        say()
    summary.fact("Wrote", f"{page}, with its figures and CSV files beside it")


def _zhou(config: Config, recommender: Recommender) -> _Outcome:
    config.refuse("algo", "k", "data.test_path", because="zhou2009 fixes its methods and splits")
    splits = repeated(RandomSplit(config.split.share, config.seed), config.repeats)
    betas, a_values = _numbers(config, "betas"), _numbers(config, "a_values")
    as_published = config.data.name == "ml-100k" and not config.given_among(
        "data.path", "data.min_rating", "data.weight", "split"
    )
    config.refuse("methods", because="the table is the paper's; task=evaluate compares others")
    methods = {
        Algorithm.from_config(row["algo"]): row["paper"] if as_published else None
        for row in config.methods
    }
    dataset = load_data(config, queries=False)
    with progress("Splits") as report:
        arguments = dataset.log, splits, recommender, methods, betas, a_values
        return dataset, list(methods), splits[0], zhou2009.report(*arguments, report)


def _chen(config: Config, recommender: Recommender) -> _Outcome:
    config.refuse("algo", because="chen2012 compares the algorithms in algos")
    check_whole("k", config.k, 1)
    algorithms, sweeps = build.algorithms(config), ("iterations", "alphas")
    iterations, alphas = (_numbers(config, key) for key in sweeps)
    dataset, split = data_and_split(config, True, None, TimeSplit(share=0.5))
    holdout = Holdout.of(dataset.log, split, recommender, clicks=config.clicks)
    with progress("Algorithms") as report:
        arguments = algorithms, iterations, alphas, config.user, config.k
        return (
            dataset,
            algorithms,
            split,
            chen2012.report(holdout, split, dataset, *arguments, report),
        )


def _numbers(config: Config, key: str) -> list[Any]:
    values = getattr(config, key)
    if not isinstance(values, list) or not values:
        raise InputError(f"{key} must be a list of numbers in [brackets], not {values!r}.")
    for value in values:
        check_number(f"Each of {key}", value)
    return values
