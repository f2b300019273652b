"""How high searches list the item that was clicked, on later rows."""

import json
from typing import Any

import pandas as pd

from graphrec_torch.algorithms import Algorithm, Diffusion
from graphrec_torch.cli import build, results, summary
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.inputs import load_data
from graphrec_torch.cli.terminal import say, show_table
from graphrec_torch.data.datasets import Dataset
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.candidates import labelled
from graphrec_torch.evaluation.searches import METHODS, evaluate_search, search_split
from graphrec_torch.evaluation.splits import GivenTest, Split, TimeSplit


def run(config: Config) -> list[dict[str, object]]:
    results.check_result_path(config)
    others = build.algorithms(config) if config.given_among("algo", "algos") else []
    if not all(isinstance(each, Algorithm) for each in others):
        raise InputError("auto chooses for users' lists, not for searches. Name an algorithm.")
    methods: dict[str, Any] = {**METHODS, "search": build.search(config)}
    methods |= labelled(others) if others else {}
    recommender = build.recommender(config, Diffusion())
    dataset, split = _data_and_split(config)
    summary.show_data(dataset)
    summary.fact("Test", f"the clicks after a query in {split}")
    table = evaluate_search(
        dataset.log, split, k=config.k, methods=methods, recommender=recommender
    )
    _show(table)
    found = json.loads(table.to_json(orient="records"))
    if config.output is not None:
        record = results.record(config, others, dataset, split, recommender)
        results.write_result(config, {"searches": found} | record)
    return found


def _data_and_split(config: Config) -> tuple[Dataset, Split]:
    if config.data.test_path is not None:
        config.refuse("split", because="data.test_path gives the test rows")
        dataset = load_data(config, times=None, queries=True)
        return dataset, GivenTest(dataset.test)
    asked = TimeSplit(**config.split.to_dict()) if config.given_among("split") else None
    dataset = load_data(config, times=True, queries=True)
    return dataset, asked or search_split(dataset.log)


def _show(table: pd.DataFrame) -> None:
    rows = [
        [method, queries, f"{clicks:,}", *(f"{mean:.4f}" if clicks else "" for mean in means)]
        for method, queries, clicks, *means in table.itertuples(index=False)
    ]
    say("")
    show_table(list(table), rows, figures=True)
