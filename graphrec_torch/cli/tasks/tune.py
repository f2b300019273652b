"""The best parameters of one algorithm, found without the rows that `task=evaluate` tests on."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.cli import build, keys, methods, results, summary
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.tasks.evaluate import asked_split, data_and_split
from graphrec_torch.cli.terminal import progress, say
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation import GivenTest, RandomSplit
from graphrec_torch.evaluation.data import cut
from graphrec_torch.evaluation.protocols import excludes_seen, kind_of
from graphrec_torch.formula.registry import is_built_in
from graphrec_torch.tuning import Auto, Choice, tune
from graphrec_torch.tuning.spaces import SearchSpace
from graphrec_torch.tuning.validation import mirrored

_SEARCH_KEYS = ("metric", "trials", "seconds", "sample")
_KEPT_KEYS = ("data", "k", "device")  # what the printed command repeats
_DROPPED_KEYS = ("data.test_path", "data.history_path", "data.edges")


def run(config: Config) -> list[dict[str, object]]:
    algorithm, recommender = build.algorithm(config), build.recommender(config)
    values = config.to_dict()
    options = {key: methods.instantiated(values[key]) for key in (*_SEARCH_KEYS, "k", "seed")}
    Auto(**options, exclude_seen=config.exclude_seen is None or config.exclude_seen)  # checks them
    if isinstance(algorithm, Auto):
        config.refuse("space", because="auto searches each of algo.candidates in its own space")
    elif values["space"] is not None:
        options["space"] = _by_path(methods.instantiated(values["space"]))
        SearchSpace.of(algorithm, options["space"])
    results.check_result_path(config)
    times = build.needs_times([algorithm]) or None  # the validation may be by time
    dataset, split = data_and_split(config, build.needs_queries([algorithm]), times)
    summary.show_data(dataset)
    summary.fact("Set aside", split)
    train, exclude_seen = (
        cut(dataset.log, split).searchable,
        excludes_seen(dataset.log, config.exclude_seen),
    )
    # A random tenth that nobody asked for only keeps the test rows unseen. It says nothing about
    # the use of the lists, so the validation part is then cut as `tune` cuts it by default.
    unasked = isinstance(split, RandomSplit) and asked_split(config) is None
    kind = kind_of(split, train) if isinstance(split, GivenTest) else split
    validation = None if unasked else mirrored(kind)
    with progress("Searching") as report:
        if isinstance(algorithm, Auto):
            auto = replace(
                algorithm, **{key: options[key] for key in config.given_among(*_SEARCH_KEYS)}
            )
            exclude_seen &= auto.exclude_seen
            auto = replace(auto, split=validation, exclude_seen=exclude_seen)
            choice = auto.resolve(train, recommender, report)
        else:
            options |= {"split": validation, "recommender": recommender, "progress": report}
            choice = tune(algorithm, train, exclude_seen=exclude_seen, **options)
    kept = _kept_settings(config, choice.algorithm) + ["exclude_seen=false"] * (not exclude_seen)
    command = choice.command(*kept, *_imports(config, choice.algorithm))
    say(f"\n{choice.report()}\n\n{command}")
    if config.output is not None:
        record = results.record(config, [algorithm], dataset, split, recommender)
        results.write_result(config, _findings(choice, command) | record)
    best = {str(choice.metric): float(value) for value in choice.table[str(choice.metric)][:1]}
    return [{"algorithm": str(choice.algorithm), **best}]


def _by_path(space: object, at: str = "") -> dict[str, Any]:
    """`space.base.beta` is nested in a configuration, and "base.beta" to `tune`."""
    if not isinstance(space, dict):
        raise InputError("space names parameters, as in space.beta={low:-1,high:1} or =[0,-0.8].")
    found: dict[str, Any] = {}
    for name, entry in space.items():
        is_nested = isinstance(entry, dict) and not entry.keys() & {"low", "high"}
        found |= _by_path(entry, f"{at}{name}.") if is_nested else {f"{at}{name}": entry}
    return found


def _kept_settings(config: Config, algorithm: Algorithm) -> list[str]:
    """The settings that were given and that recommending needs too."""
    values, kept = keys.flattened(config.to_dict()), []
    if values["data.name"] in keys.options("data"):
        values["data"] = values["data.name"]
    dropped = _DROPPED_KEYS + ("data.timestamp",) * (not algorithm.needs_times)
    for key in config.given_among(*_KEPT_KEYS):
        if key in values and key not in dropped:
            value = values[key]
            kept.append(f"{key}={value if isinstance(value, str) else json.dumps(value)}")
    return kept


def _imports(config: Config, algorithm: Algorithm) -> list[str]:
    """What makes the user's own classes known by their names, with no --config-dir."""
    modules = [type(part).__module__ for part in algorithm.parts() if not is_built_in(type(part))]
    stems = [Path(entry).stem for entry in config.imports if entry.endswith(".py")]
    entries = dict.fromkeys([*config.imports, *(name for name in modules if name not in stems)])
    listed = ",".join(f'"{entry}"' if "," in entry else entry for entry in entries)
    return [f"imports=[{listed}]"] if modules else []


def _findings(choice: Choice, command: str) -> dict[str, Any]:
    rows = choice.table.to_dict("records")
    return {
        "algo": choice.algorithm.config(),
        "command": command,
        "validation": choice.validation,
        "finalists": [row | {"algorithm": row["algorithm"].config()} for row in rows],
        "left_out": dict(choice.left_out),
    }
