"""For each text, the items that it asks for."""

from functools import partial

from graphrec_torch.cli import build, selection
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.fitting import prepare_for_search
from graphrec_torch.cli.lists import Delivery, item_options
from graphrec_torch.cli.outputs import check_destination


def run(config: Config) -> None:
    check_destination(config)
    options, settings = item_options(config, "query"), build.search(config)
    queries, fitted = selection.ids(config, "queries", "query"), prepare_for_search(config)
    request = partial(fitted.recommender.searches, user=config.user, settings=settings, **options)
    Delivery(config, fitted, request, "queries", "items", "Found").deliver(queries)
