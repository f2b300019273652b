"""What is behind the score of one item, for one user or for one search."""

from functools import partial
from typing import Any

import pandas as pd

from graphrec_torch.cli import build
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.fitting import Fitted, prepare, prepare_for_search
from graphrec_torch.cli.outputs import check_destination, write_frame
from graphrec_torch.cli.terminal import plain, say, show_table
from graphrec_torch.errors import InputError
from graphrec_torch.graph.graph import LAYERS

_THROUGH = {"own clicks": ", its own clicks", "query": " in known queries"} | {
    kind: f" in its {kind}" for kind in ("title", "description", "attribute")
}


def run(config: Config) -> None:
    if (config.user is None) == (config.query is None):
        raise InputError(
            "task=explain needs user=ID or query=TEXT, and item=ID unless it is the top item."
        )
    check_destination(config, parts=False)
    listed: Any
    explained: Any
    if config.query is None:
        config.refuse("search", because="no query= is given")
        fitted, owner, name = prepare(config), config.user, f"User {config.user}"
        listed, explained = fitted.recommender.recommend, fitted.recommender.explain
    else:
        settings, fitted = build.search(config), prepare_for_search(config)
        owner, name = config.query, f'The search "{config.query}"'
        listed = partial(fitted.recommender.search, settings=settings)
        explained = partial(fitted.recommender.explain_search, settings=settings)
    for key, layer, value in (("user", "users", config.user), ("item", "items", config.item)):
        if value is not None and fitted.recommender.graph.find(layer, [value])[0] < 0:
            raise InputError(f"The log has no {key} {value!r}. Give {key}= one of its ids.")
    with fitted.watch.stage("explain"):
        if (item := config.item) is None:
            if (top := listed([owner], 1)).empty:
                raise InputError(f"Nothing is recommended to {owner!r}. Name an item with item=ID.")
            item = top["item_id"].iloc[0]
        causes = explained(owner, item)
    if config.output is not None:
        write_frame(config, causes)
    fitted.watch.show()
    [label] = fitted.labels("items", [item])
    say("\n" + plain(f"{name} has a score of {causes['contribution'].sum():.4g} for {label}"))
    _show(fitted, causes, config.k)


def _show(fitted: Fitted, causes: pd.DataFrame, most: int) -> None:
    shown, rest = causes[:most], causes["contribution"][most:]
    labels = pd.Series("its popularity", shown.index)  # a blend's row with no item or query
    for layer, column in LAYERS.items():
        if column in shown:
            ids = shown[column].dropna()
            labels[ids.index] = fitted.labels(layer, ids)
    if "attribute" in shown:
        labels += (", by " + shown["attribute"]).fillna("")
    if "through" in shown:
        labels = '"' + shown["text"] + '"' + shown["through"].map(_THROUGH)
    rows = list(zip(labels, shown["contribution"], strict=True))
    if len(rest):
        rows.append((f"{len(rest):,} more", rest.sum()))
    show_table(["Because of", "Contribution"], rows or [("(nothing leads to it)", None)])
