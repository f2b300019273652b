"""The best parameters of one algorithm, found without the rows that `task=evaluate` tests on."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphrec_torch.cli import build, summary
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.inputs import input_paths
from graphrec_torch.cli.tasks.evaluate import asked_split, data_and_split
from graphrec_torch.cli.terminal import progress, say
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation import RandomSplit
from graphrec_torch.output.files import atomic, check_output
from graphrec_torch.tuning import Auto, Choice, tune
from graphrec_torch.tuning.validation import mirrored

_SEARCH_KEYS = ("metric", "trials", "seconds", "sample")
_KEPT_KEYS = ("data", "k", "device")  # what the printed command repeats


def run(config: Config) -> None:
    algorithm, recommender = build.algorithm(config), build.recommender(config)
    options = {key: getattr(config, key) for key in (*_SEARCH_KEYS, "k", "seed")}
    Auto(**options)  # checks them before any data is read
    if config.output is not None:
        if Path(config.output).suffix.lower() != ".json":
            raise InputError(f"task=tune writes JSON. End output={config.output} in .json.")
        check_output(config.output, input_paths(config))
    dataset, split = data_and_split(config, build.needs_queries([algorithm]), searches=True)
    summary.show_data(dataset)
    summary.fact("Set aside", split)
    train = split(dataset.log)[0]
    # A random tenth that nobody asked for only keeps the test rows unseen. It says nothing about
    # the use of the lists, so the validation part is then cut as `tune` cuts it by default.
    unasked = isinstance(split, RandomSplit) and asked_split(config) is None
    validation = None if unasked else mirrored(split)
    with progress("Searching") as report:
        if isinstance(algorithm, Auto):
            auto = replace(algorithm, **{key: options[key] for key in config.typed(*_SEARCH_KEYS)})
            choice = replace(auto, split=validation).resolve(train, recommender, report)
        else:
            options |= {"split": validation, "recommender": recommender, "progress": report}
            choice = tune(algorithm, train, **options)
    command = choice.command(*_kept_settings(config))
    say(f"\n{choice.report()}\n\n{command}")
    if config.output is not None:
        with atomic(config.output) as file:
            file.write_text(json.dumps(_record(choice, command), indent=2) + "\n", "utf-8")
        summary.fact("Wrote", config.output)


def _kept_settings(config: Config) -> list[str]:
    """The settings that were typed and that recommending needs too."""
    values, kept = config.to_dict(), []
    for key in config.typed(*_KEPT_KEYS):
        group, _, name = ("data.name" if key == "data" else key).partition(".")
        value = values[group][name] if name else values[group]
        if key not in ("data.test_path", "data.timestamp"):
            kept.append(f"{key}={value if isinstance(value, str) else json.dumps(value)}")
    return kept


def _record(choice: Choice, command: str) -> dict[str, Any]:
    rows = choice.table.to_dict("records")
    return {
        "algo": choice.algorithm.config(),
        "command": command,
        "validation": choice.validation,
        "finalists": [row | {"algorithm": row["algorithm"].config()} for row in rows],
        "left_out": dict(choice.left_out),
    }
