"""Every method in Python, and every task on the command line, on a small log and on `shop`.

python benchmarks/methods.py [--seed N] [methods] [tasks] [auto]
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from commands import run_command

from graphrec_torch import Auto, Graph, Recommender, evaluate
from graphrec_torch.benchmark.measuring import machine, timed
from graphrec_torch.data.synthetic import example_log, workload

METHODS = """diffusion popular trending neighbors attributes coview hybrid rp3beta recent
transitions user_cf gfcf adsorption chebycf""".split()  # noqa: SIM905
K, SAMPLE, LIMIT = 20, 2048, 60  # lists that would take more seconds are scaled from the sample


def once(run: Callable[[], object]) -> float:
    return timed(run, 1)[0]


def catalog_of(log: pd.DataFrame) -> pd.DataFrame:
    items = pd.Series(log["item_id"].dropna().unique(), name="item_id")
    return items.to_frame().assign(category=items.index % 100, brand=items.index % 1009)


def method_cells(name: str, log: pd.DataFrame, graph: Graph) -> tuple[float, float, str]:
    """The seconds of the fit and of everybody's lists, and a star if those are scaled."""
    model = Recommender(name, "cpu", catalog=catalog_of(log) if name == "attributes" else None)
    fit, some = once(partial(model.fit, graph)), graph.users[:: len(graph.users) // SAMPLE + 1]
    start = once(partial(model.recommend, some[:1], K))  # which lays the graph out
    scaled = once(partial(model.recommend, some, K)) * len(graph.users) / len(some)
    if scaled > LIMIT:
        return fit, start + scaled, "*"
    return fit, start + once(partial(model.recommend, k=K)), ""


def methods(small: pd.DataFrame, shop: pd.DataFrame, folder: Path) -> None:
    print("\n| Method | Small, ms | Fit, s | Lists, s | Against diffusion |\n|---|--:|--:|--:|--:|")
    graphs, exact = [Graph.from_log(log) for log in (small, shop)], 0.0
    Recommender(device="cpu").fit(graphs[1]).recommendations().plan()  # compiles the bound
    for name in METHODS:
        method_cells(name, small, graphs[0])
        quick = 1e3 * sum(method_cells(name, small, graphs[0])[:2])
        fit, lists, star = method_cells(name, shop, graphs[1])
        exact = exact or fit + lists
        cells = f"{quick:.0f} | {fit:.2f} | {lists:.3g}{star} | {(fit + lists) / exact:.2g}×"
        print(f"| `{name}` | {cells} |", flush=True)
    evaluate("diffusion", small, device="cpu")
    print(f"\nevaluate: {once(partial(evaluate, 'diffusion', shop, device='cpu')) / exact:.2g}×")
    model = Recommender("gfcf", "cpu")
    fit = once(partial(model.fit, shop[:-1000]))
    model.save(folder / "gfcf")
    load = once(partial(Recommender.load, folder / "gfcf", "cpu"))
    update = once(partial(model.partial_fit, shop[-1000:]))
    print(f"gfcf: fit {fit:.1f} s, load {load:.2f} s, 1,000 more rows {update:.1f} s", flush=True)


def task_seconds(log: pd.DataFrame, folder: Path) -> dict[str, float]:
    log[:-1000].to_parquet(folder / "log.parquet")
    log[-1000:].to_parquet(folder / "new.parquet")
    user, model = log["user_id"].iloc[0], f"model={folder / f'{len(log)}.model'}"
    data, output = f"data.path={folder / 'log.parquet'}", f"output={folder / 'top.parquet'}"
    commands = {
        "recommend": [data, output],
        "recommend, algo=neighbors": [data, output, "algo=neighbors"],
        "fit": [data, model],
        "update": [model, f"data.path={folder / 'new.parquet'}"],
        "similar": [model, output],
        "explain": [model, f"user={user}"],
        "forget": [model, f"users={user}"],
        "evaluate": [data],
        "tune": [data, "algo=rp3beta"],
    }
    if "query" in log:
        commands |= {task: [data, output] for task in ("search", "related", "suggest")}
        commands["evaluate_search"] = [data]
    return {
        name: run_command(f"task={name.partition(',')[0]}", "device=cpu", *words)[0]
        for name, words in commands.items()
    }


def tasks(small: pd.DataFrame, shop: pd.DataFrame, folder: Path) -> None:
    print("\n| Task | Small, s | Shop, s |\n|---|--:|--:|")
    quick, large = task_seconds(small, folder), task_seconds(shop, folder)
    for name, seconds in quick.items():
        print(f"| `{name}` | {seconds:.1f} | {f'{large[name]:.1f}' if name in large else ''} |")


def auto(small: pd.DataFrame, shop: pd.DataFrame, folder: Path) -> None:
    exact = once(lambda: Recommender(device="cpu").fit(shop).recommend(k=K))
    quick, large = (once(partial(Recommender(Auto(), "cpu").fit, log)) for log in (small, shop))
    print(f"\nauto: {quick:.0f} s on the small log; {large:.0f} s on shop, {large / exact:.0f}×")


if __name__ == "__main__":
    parts = {run.__name__: run for run in (methods, tasks, auto)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=1)
    asked = parser.parse_args()
    print(machine())
    logs = example_log(asked.seed)[0], workload("shop", seed=asked.seed)
    with TemporaryDirectory() as scratch:
        for part in asked.parts:
            parts[part](*logs, Path(scratch))
