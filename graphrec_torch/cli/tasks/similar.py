"""For each item, the items most like it."""

from functools import partial

from graphrec_torch.cli import selection
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.fitting import prepare
from graphrec_torch.cli.lists import Delivery, show_unknown
from graphrec_torch.cli.outputs import check_destination
from graphrec_torch.errors import check_choice


def run(config: Config) -> None:
    check_choice("unknown", config.unknown, ("error", "skip"))
    check_destination(config)
    items, allowed = (selection.ids(config, key, "item") for key in ("items", "allowed"))
    fitted = prepare(config)
    if config.unknown == "skip":
        show_unknown(fitted, "items", "items", items)
        show_unknown(fitted, "allowed", "items", allowed)
    options = {"k": config.k, "allowed": allowed, "unknown": config.unknown}
    request = partial(fitted.recommender.similarities, **options)
    Delivery(config, fitted, request, "items", "items", "Similar").deliver(items)
