"""For each text, the queries that lead to the same items."""

from functools import partial

from graphrec_torch.cli import build, selection
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.fitting import prepare_for_search
from graphrec_torch.cli.lists import Delivery
from graphrec_torch.cli.outputs import check_destination
from graphrec_torch.errors import check_whole


def run(config: Config) -> None:
    check_whole("min_users", config.min_users, 1)
    check_destination(config)
    queries = selection.ids(config, "queries", "query")
    exclude = selection.barred(config, "source_query", "query")
    settings, fitted = build.search(config), prepare_for_search(config)
    request = partial(
        fitted.recommender.relations,
        k=config.k,
        exclude=exclude,
        min_users=config.min_users,
        settings=settings,
    )
    Delivery(config, fitted, request, "queries", "queries", "Related").deliver(queries)
