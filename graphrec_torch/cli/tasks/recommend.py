"""Lists of items for users, or for a visitor."""

from functools import partial
from typing import Any

import pandas as pd

from graphrec_torch.cli import build, selection
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.fitting import Fitted, prepare
from graphrec_torch.cli.lists import Delivery, fill_advice, show_list, show_unknown
from graphrec_torch.cli.outputs import check_destination, write_frame
from graphrec_torch.cli.summary import counted, fact
from graphrec_torch.errors import check_choice
from graphrec_torch.graph.graph import LAYERS
from graphrec_torch.recommender.model import FALLBACKS


def run(config: Config) -> None:
    check_choice("unknown", config.unknown, ("error", "skip", *FALLBACKS))
    check_choice("fill", config.fill, (None, *FALLBACKS))
    if for_visitor := bool(config.given_among("visitor")):
        config.refuse("users", "history", because="the list is for a visitor")
        if config.model is None:
            _refuse_unused_queries(config, build.algorithm(config))
    check_destination(config, parts=not for_visitor)
    users, allowed = selection.ids(config, "users", "user"), selection.ids(config, "items", "item")
    exclude = selection.exclusions(config)
    fitted = prepare(config, needs_times="trending" in (config.fill, config.unknown))
    if config.unknown != "error":
        show_unknown(fitted, "users", "users", None if config.history else users)
        show_unknown(fitted, "items", "items", allowed)
    _show_exclusions(fitted, exclude)
    options = {key: getattr(config, key) for key in ("k", "exclude_seen", "unknown", "fill")}
    options |= {"exclude": exclude, "where": config.where.to_dict()}
    if for_visitor:
        _for_visitor(config, fitted, options | {"allowed": allowed})
    else:
        request = partial(
            fitted.recommender.recommendations, items=allowed, history=config.history, **options
        )
        Delivery(config, fitted, request, "users", "items", "Recommended", config.history).deliver(
            users
        )


def _refuse_unused_queries(config: Config, algorithm: Any) -> None:
    if build.needs_queries([algorithm]) is False:
        config.refuse("visitor.queries", because=f"algo={algorithm.name} does not use queries")


def _show_exclusions(fitted: Fitted, exclude: pd.DataFrame | list[Any] | None) -> None:
    if isinstance(exclude, pd.DataFrame):
        fact("Excluded", counted(len(exclude), "user-item pairs"))
        for layer in ("users", "items"):
            show_unknown(fitted, "exclude", layer, exclude[LAYERS[layer]].dropna().unique())
    elif exclude is not None:
        fact("Excluded", f"{counted(len(exclude), 'items')}, for everyone")
        show_unknown(fitted, "exclude", "items", exclude)


def _for_visitor(config: Config, fitted: Fitted, options: dict[str, Any]) -> None:
    _refuse_unused_queries(config, fitted.recommender.algorithm)  # a saved one, or auto's choice
    items, queries = map(selection.as_list, (config.visitor.items, config.visitor.queries))
    with fitted.watch.stage("rank"):
        rows = fitted.recommender.recommend_for(items, queries, **options)
    if config.output is not None:
        write_frame(config, rows)
    if (reached := int((rows["score"] > 0).sum())) < config.k:
        fact("Short", f"The walk reached {counted(reached, 'new items')} that may be listed.")
        if fitted.recommender.model.algorithm.needs_queries and not queries:
            fact("", "This algorithm starts from queries: give some as visitor.queries.")
        fact("", fill_advice(config))
    fitted.watch.show()
    history = fitted.labels("queries", queries or []) + fitted.labels("items", items or [])
    show_list(fitted, "Visitor", history, "Recommended", "items", rows)
