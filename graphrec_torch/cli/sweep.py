"""`--multirun`: one run for each combination of values, each with an output of its own."""

import itertools
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hydra.core.override_parser.types import Glob

from graphrec_torch.cli import values
from graphrec_torch.cli.compose import configure, groups
from graphrec_torch.cli.config import Config
from graphrec_torch.errors import InputError
from graphrec_torch.output.files import reporting_failure
from graphrec_torch.recommender.listing import names_a_folder

MAX_RUNS = 1000
_NEVER_SWEPT = {"output", "data.separator", "data.time_format", *values.ID_LISTS}


@dataclass(frozen=True)
class Run:
    """`heading` tells the runs of a sweep apart. `folder` holds the folders that they write."""

    config: Config
    heading: str = ""
    folder: str | None = None

    def make_folder(self) -> None:
        if self.folder is not None:
            with reporting_failure(self.folder):
                Path(self.folder).expanduser().mkdir(exist_ok=True)


def sweep(typed: Mapping[str, str]) -> list[Run]:
    choices = {key: _choices(key, text) for key, text in typed.items()}
    count = math.prod(map(len, choices.values()))
    if not 1 <= count <= MAX_RUNS:
        raise InputError(f"A sweep must have from 1 to {MAX_RUNS} runs. Change its ranges.")
    runs = []
    for number, texts in enumerate(itertools.product(*choices.values()), 1):
        own = dict(zip(choices, texts, strict=True))
        swept = {key: text for key, text in own.items() if len(choices[key]) > 1}
        config = configure(own)
        runs.append(_apart(config, swept, number, count) if swept else Run(config))
    return runs


def _choices(key: str, text: str) -> list[str]:
    if key in values.TEXT_KEYS:
        return [text] if key in _NEVER_SWEPT or values.exists(text) else values.split(text)
    override = values.parse(key, text)
    if override is None or not override.is_sweep_override():
        return [text]
    if isinstance(pattern := override.value(), Glob):
        return pattern.filter(groups().get(key, []))
    if not override.is_discrete_sweep():
        raise InputError(f"{key}={text} has no steps. Use range(start,stop,step), or task=tune.")
    return list(itertools.islice(override.sweep_string_iterator(), MAX_RUNS + 1))


def _apart(config: Config, swept: dict[str, str], number: int, count: int) -> Run:
    """Name the run's output after its number and values: top.csv becomes top-2-beta_0.5.csv."""
    heading = f"Run {number} of {count}: " + " ".join(f"{k}={text}" for k, text in swept.items())
    if config.task == "update" and swept.keys() - {"data.path", "model"}:
        raise InputError("Each update changes the model for good. Sweep only data.path or model.")
    key = "model" if config.task == "fit" else "output"
    if (shared := getattr(config, key)) is None:
        return Run(config, heading)
    words = "-".join(f"{k.rpartition('.')[2]}_{Path(text).name}" for k, text in swept.items())
    name = f"{number:0{len(str(count))}}-" + re.sub(r"[^\w.+-]+", "_", words, flags=re.ASCII)[:80]
    path, folder = Path(shared), shared if names_a_folder(shared) else None
    own = f"{path / name}{os.sep}" if folder else str(path.with_stem(f"{path.stem}-{name}"))
    config.set(key, own)
    return Run(config, f"{heading}, with {key}={own}", folder)
