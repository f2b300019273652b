"""What Hydra's sweeps lack: a check of all runs first, an output for each, and a joint table."""

import itertools
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import pandas as pd
import pyarrow as pa
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict

from graphrec_torch.cli.compose import Composer, make_current
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.inputs import input_paths
from graphrec_torch.cli.job import Rows, Run
from graphrec_torch.cli.overrides import parsed
from graphrec_torch.cli.summary import counted, fact
from graphrec_torch.cli.terminal import say, show_table
from graphrec_torch.errors import InputError
from graphrec_torch.output.files import check_output
from graphrec_torch.output.tables import write_table
from graphrec_torch.recommender.listing import names_a_folder

MAX_RUNS = 1000
_COUNTS = "users", "users_skipped", "empty_lists"  # the last columns of the table
_WITH_TABLES = {"evaluate", "tune"}


@dataclass(frozen=True)
class Sweep:
    """For each run, its settings, its values of the swept keys, and its plan; and the CSV file."""

    configs: list[Config]
    swept: list[dict[str, str]]
    runs: list[Run]
    table: Path | None

    def show_table(self, results: Sequence[Rows]) -> None:
        pairs = zip(self.swept, results, strict=True)
        frame = pd.DataFrame([swept | row for swept, rows in pairs for row in rows])
        if frame.empty:
            return
        frame = frame[sorted(frame, key=lambda name: name in _COUNTS and name not in self.swept[0])]
        shown = frame.drop(
            columns=frame.filter(regex="_diff(_low|_high)?$|^users_skipped$").columns
        )
        say("\nAll runs")
        cells = shown.astype(object).where(shown.notna(), None)
        show_table(list(shown.columns), cells.itertuples(index=False))
        if self.table is not None:
            rows = write_table(self.table, [pa.Table.from_pandas(frame, preserve_index=False)])
            fact("Wrote", f"{self.table}: {counted(rows, 'rows')}")


def planned(composer: Composer, overrides: list[str], keeps_folder: bool) -> Sweep:
    """The runs that Hydra's sweeper will launch. With `keeps_folder`, hydra.sweep.dir stays."""
    whole = composer.loader.load_configuration(composer.config_name, overrides, RunMode.MULTIRUN)
    sweeps = _sweeps(composer, whole)
    [combinations] = BasicSweeper.split_arguments(sweeps, None)
    varied = [each.key_or_group for each in sweeps if each.is_sweep_override()]
    configs, swept = [], []
    for number, lines in enumerate(combinations):
        configs.append(_config(composer, whole, lines, number))
        swept.append({o.key_or_group: _shown(o) for o in parsed(lines) if o.key_or_group in varied})
    if {config.task for config in configs} & {"update", "forget"} and set(varied) - {
        "data.path",
        "model",
    }:
        raise InputError("Each update changes the model for good. Sweep only data.path or model.")
    outputs = [getattr(config, _output_key(config)) for config in configs]
    apart = whole.hydra.job.chdir and not any(Path(each or "").is_absolute() for each in outputs)
    runs = [
        _run(configs[at], swept[at], at + 1, len(configs), not apart and outputs.count(output) > 1)
        for at, output in enumerate(outputs)
    ]
    table = _table(configs, Path(whole.hydra.sweep.dir) if keeps_folder else None)
    return Sweep([r.applied_to(c) for r, c in zip(runs, configs, strict=True)], swept, runs, table)


def _sweeps(composer: Composer, whole: DictConfig) -> list[Override]:
    """The overrides that the sweeper combines, if they give a sensible number of runs."""
    if not whole.hydra.sweeper._target_.endswith(f".{BasicSweeper.__name__}"):
        raise InputError("Only Hydra's basic sweeper is supported. To search, use task=tune.")
    values = cast(dict[str, Any], OmegaConf.to_container(whole))
    own = values.pop("hydra")
    composer.import_modules(values, Path.cwd())  # for algo=glob(*)
    lines = [f"{key}={text}" for key, text in (own["sweeper"]["params"] or {}).items()]
    parser = OverridesParser.create(composer.loader)
    last = {o.key_or_group: o for o in parser.parse_overrides(lines + own["overrides"]["task"])}
    counts = []
    for key, each in last.items():
        if each.is_interval_sweep():
            raise InputError(f"{key} has no steps. Use range(start,stop,step), or task=tune.")
        if each.is_sweep_override():
            counts.append(len(list(itertools.islice(each.sweep_iterator(), MAX_RUNS + 1))))
    if not 1 <= math.prod(counts) <= MAX_RUNS:
        raise InputError(f"A sweep must have from 1 to {MAX_RUNS} runs. Change its ranges.")
    return list(last.values())


def _config(composer: Composer, whole: DictConfig, lines: list[str], number: int) -> Config:
    """A run's settings, composed as a launcher will compose them."""
    composed = composer.loader.load_sweep_config(whole, lines)
    with open_dict(composed):
        composed.hydra.job.id, composed.hydra.job.num = str(number), number
    make_current(composed, "hydra.sweep.dir", "hydra.sweep.subdir")
    return composer.config(composed)


def _shown(override: Override) -> str:
    value = override.value()
    return value if isinstance(value, str) else override.get_value_element_as_str()


def _output_key(config: Config) -> str:
    return "model" if config.task == "fit" else "output"


def _is_only_the_table(config: Config) -> bool:
    return config.task in _WITH_TABLES and str(config.output).lower().endswith(".csv")


def _run(config: Config, swept: Mapping[str, str], number: int, count: int, shares: bool) -> Run:
    """A run that `shares` its output gets its own: top.csv becomes top-2-beta_0.5.csv."""
    settings = " ".join(f"{key}={text}" for key, text in swept.items())
    heading = "\n" * (number > 1) + f"Run {number} of {count}: {settings}" if count > 1 else ""
    key = _output_key(config)
    if _is_only_the_table(config):
        return Run(heading, {key: None})
    if not shares or (shared := getattr(config, key)) is None:
        return Run(heading)
    words = "-".join(f"{k.rpartition('.')[2]}_{Path(text).name}" for k, text in swept.items())
    name = f"{number:0{len(str(count))}}-" + re.sub(r"[^\w.+-]+", "_", words, flags=re.ASCII)[:80]
    path, folder = Path(shared), shared if names_a_folder(shared) else None
    own = f"{path / name}{os.sep}" if folder else str(path.with_stem(f"{path.stem}-{name}"))
    return Run(f"{heading}, with {key}={own}", {key: own}, folder)


def _table(configs: Sequence[Config], folder: Path | None) -> Path | None:
    """Where the joint table goes: to `output`, beside it, or else into the sweep's folder."""
    measuring = [config for config in configs if config.task in _WITH_TABLES]
    if not measuring:
        return None
    first, outputs = measuring[0], {config.output for config in measuring}
    if _is_only_the_table(first):
        table = Path(first.output)
    elif first.output is not None and len(outputs) == 1:
        table = Path(first.output).with_name(f"{Path(first.output).stem}-table.csv")
    else:
        return folder and folder / "table.csv"
    if table.expanduser().parent.is_dir() or folder is None:  # Hydra may yet make the folder
        check_output(table, [path for config in configs for path in input_paths(config)])
    return table
