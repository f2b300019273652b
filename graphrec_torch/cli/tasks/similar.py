"""For each item, the items most like it."""

from functools import partial

from graphrec_torch.cli import selection
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.fitting import prepare
from graphrec_torch.cli.lists import Delivery, item_options, show_unknown
from graphrec_torch.cli.outputs import check_destination


def run(config: Config) -> None:
    check_destination(config)
    items, options = selection.ids(config, "items", "item"), item_options(config, "source_item_id")
    fitted = prepare(config, needs_times=config.fill == "trending")
    if config.unknown == "skip":
        show_unknown(fitted, "items", "items", items)
        show_unknown(fitted, "allowed", "items", options["allowed"])
    request = partial(fitted.recommender.similarities, **options)
    Delivery(config, fitted, request, "items", "items", "Similar").deliver(items)
