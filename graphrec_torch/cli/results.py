"""The JSON files that tasks write. Each says how it was made, and can be run again."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, cast

from graphrec_torch.cli import saved
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.inputs import input_paths
from graphrec_torch.cli.summary import fact
from graphrec_torch.data.datasets import Dataset
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.candidates import config_of, labelled
from graphrec_torch.evaluation.record import Setup
from graphrec_torch.evaluation.splits import Split
from graphrec_torch.output.files import atomic, check_output
from graphrec_torch.recommender import Recommender


def record(
    config: Config,
    algorithms: Iterable[object],
    dataset: Dataset,
    split: Split | None,
    recommender: Recommender,
) -> dict[str, Any]:
    """The algorithms, data, split, seed and versions, as `Evaluation.record` gives them."""
    labels = labelled(listed) if (listed := list(algorithms)) else {}
    configs = {label: config_of(each) for label, each in labels.items()}
    reading = recommender.weights, recommender.fold_queries, recommender.edges
    options = {"seed": config.seed, "device": recommender.device}
    return Setup(configs, dataset.log, cast(Split, split), *reading, options).record(
        {}, dataset.name
    )


def check_result_path(config: Config) -> None:
    if config.output is not None:
        if Path(config.output).suffix.lower() != ".json":
            raise InputError(
                f"task={config.task} writes JSON. End output={config.output} in .json."
            )
        check_output(config.output, input_paths(config))


def write_result(config: Config, result: Mapping[str, object]) -> None:
    """Write `output` as JSON. `--config-name` takes that file, to run the same again."""
    with atomic(config.output) as file:
        file.write_text(
            json.dumps({**result, "config": saved.as_dict(config)}, indent=2) + "\n", "utf-8"
        )
    fact("Wrote", config.output)
