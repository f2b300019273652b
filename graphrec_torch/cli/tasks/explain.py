"""The past items or queries behind one user's score for one item."""

import pandas as pd

from graphrec_torch.cli.config import Config
from graphrec_torch.cli.fitting import Fitted, prepare
from graphrec_torch.cli.outputs import check_destination, write_frame
from graphrec_torch.cli.terminal import plain, say, show_table
from graphrec_torch.errors import InputError
from graphrec_torch.graph.graph import LAYERS


def run(config: Config) -> None:
    if config.user is None:
        raise InputError("task=explain needs user=ID, and item=ID unless it is their top item.")
    check_destination(config, parts=False)
    fitted = prepare(config)
    recommender, user, item = fitted.recommender, config.user, config.item
    for key, layer, value in (("user", "users", user), ("item", "items", item)):
        if value is not None and recommender.graph.find(layer, [value])[0] < 0:
            raise InputError(f"The log has no {key} {value!r}. Give {key}= one of its ids.")
    with fitted.watch.stage("explain"):
        if item is None:
            if (top := recommender.recommend([user], 1)).empty:
                raise InputError(f"Nothing is recommended to {user!r}. Name an item with item=ID.")
            item = top["item_id"].iloc[0]
        causes = recommender.explain(user, item)
    if config.output is not None:
        write_frame(config, causes)
    fitted.watch.show()
    [label] = fitted.labels("items", [item])
    say("\n" + plain(f"User {user} has a score of {causes['contribution'].sum():.4g} for {label}"))
    _show(fitted, causes, config.k)


def _show(fitted: Fitted, causes: pd.DataFrame, most: int) -> None:
    shown, rest = causes[:most], causes["contribution"][most:]
    labels = pd.Series("its popularity", shown.index)  # a blend's row with no item or query
    for layer, column in LAYERS.items():
        if column in shown:
            ids = shown[column].dropna()
            labels[ids.index] = fitted.labels(layer, ids)
    rows = list(zip(labels, shown["contribution"], strict=True))
    if len(rest):
        rows.append((f"{len(rest):,} more", rest.sum()))
    show_table(["Because of", "Contribution"], rows or [("(nothing leads to it)", None)])
