"""This machine's CPU beside its GPU, and the tuned path beside backend=torch."""

from collections.abc import Callable
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.benchmark import Row, benchmark
from graphrec_torch.benchmark.chart import chart
from graphrec_torch.benchmark.comparison import STAGES
from graphrec_torch.benchmark.measuring import machine
from graphrec_torch.cli import build, results, summary
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.inputs import input_paths, load_data
from graphrec_torch.cli.terminal import note, say, show_table
from graphrec_torch.data.datasets import Dataset
from graphrec_torch.data.log import read_log
from graphrec_torch.data.synthetic import workload
from graphrec_torch.engine.memory import format_size
from graphrec_torch.errors import InputError
from graphrec_torch.output.files import atomic, check_output


def run(config: Config) -> None:
    config.refuse("cluster", because="the benchmark times one process")
    algorithms = build.algorithms(config)
    if not all(isinstance(algorithm, Algorithm) for algorithm in algorithms):
        raise InputError("task=benchmark times fixed algorithms. Give it the one that auto chose.")
    template = build.recommender(config, algorithms[0], device="cpu")
    results.check_result_path(config)
    if config.output is not None:
        check_output(_chart_path(config), input_paths(config))
    backends = [config.backends] if isinstance(config.backends, str) else config.backends
    if config.given_among("backend"):
        config.refuse("backends", because="backend names the one to set beside torch")
        backends = ["torch", config.backend]
    options = {key: value for key, value in vars(template.settings).items() if key != "backend"}
    read = _reader(config, build.needs_queries(algorithms))
    measured = benchmark(
        read,
        algorithms,
        k=config.k,
        repeats=config.repeats,
        sample=config.sample,
        seed=config.seed,
        devices=None if config.device == "auto" else ["cpu", config.device],
        backends=backends,
        weights=template.weights,
        fold_queries=template.fold_queries,
        edges=template.edges,
        **options,
    )
    rows = []
    for row in measured:
        note(f"Timed {row.algorithm} on {row.device} with backend={row.backend}.")
        if config.plan:
            say(row.plan)
        rows.append(row)
    hardware = machine(torch.device(_device(rows[-1])))
    _show(rows, hardware, config.repeats)
    if config.output is not None:
        dataset = Dataset(config.workload or config.data.path or config.data.name, read())
        record = results.record(config, algorithms, dataset, None, template)
        del record["device"]  # each row has its own
        results.write_result(config, {"machine": hardware, "rows": [*map(asdict, rows)], **record})
        _draw(rows, config)


def _reader(config: Config, queries: bool | None) -> Callable[[], pd.DataFrame]:
    if config.workload is None:
        config.refuse("scale", because="no workload is named")
        summary.show_data(load_data(config, queries=queries))
        return lambda: load_data(config, queries=queries).log
    config.refuse("data", because="workload names the data")
    path = Path(config.resources.enter_context(TemporaryDirectory())) / "log.parquet"
    workload(config.workload, config.scale, config.seed).to_parquet(path)
    summary.fact(
        "Data", f"{config.workload} at scale {config.scale:g}: synthetic, read from Parquet"
    )
    return lambda: read_log(path, query=queries, timestamp=False)


def _device(row: Row) -> str:
    return row.device.partition(": ")[0]


def _show(rows: list[Row], found: dict[str, object], repeats: int) -> None:
    first = rows[0]
    summary.fact("Machine", f"{found['cpu']}, {found['cores']} cores; {found['gpu'] or 'no GPU'}")
    sampled = f", a random sample of {first.all_users:,}" if first.users < first.all_users else ""
    summary.fact("Timed", f"{first.users:,} users{sampled}; median seconds of {repeats}")
    for algorithm in dict.fromkeys(row.algorithm for row in rows):
        say()
        cells = [
            [
                _device(row),
                row.backend,
                *(row.seconds[stage] for stage in STAGES),
                round(row.users_per_second),
                format_size(row.peak_bytes),
                f"{row.speedup:.1f}×" if row.speedup else f"differs by {row.disagreement:.0e}",
            ]
            for row in rows
            if row.algorithm == algorithm
        ]
        show_table(["device", "backend", *STAGES, "users/s", "memory", "speed"], cells, algorithm)


def _draw(rows: list[Row], config: Config) -> None:
    if find_spec("matplotlib") is None:
        note('There is no chart, because matplotlib is missing: install the "report" extra.')
        return
    with atomic(_chart_path(config)) as temporary:
        chart(rows).savefig(temporary, format="png", dpi=150)
    summary.fact("Wrote", _chart_path(config))


def _chart_path(config: Config) -> Path:
    return Path(config.output).with_suffix(".png")
