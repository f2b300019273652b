"""For each user, queries that they have not tried."""

from functools import partial

from graphrec_torch.cli import build, selection
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.fitting import prepare
from graphrec_torch.cli.lists import Delivery, show_unknown
from graphrec_torch.cli.outputs import check_destination
from graphrec_torch.errors import InputError, check_choice, check_whole


def run(config: Config) -> None:
    check_choice("unknown", config.unknown, ("error", "skip"))
    if build.needs_queries([algorithm := build.algorithm(config)]) is False:
        raise InputError(
            f"task=suggest has no meaning for algo={algorithm.name}, which does not use "
            "queries. Use algo=tripartite."
        )
    check_whole("min_users", config.min_users, 1)
    check_destination(config)
    users = selection.ids(config, "users", "user")
    exclude = selection.barred(config, "user_id", "query")
    fitted = prepare(config)
    if config.unknown == "skip":
        show_unknown(fitted, "users", "users", users)
    request = partial(
        fitted.recommender.suggestions,
        k=config.k,
        exclude=exclude,
        unknown=config.unknown,
        min_users=config.min_users,
    )
    Delivery(config, fitted, request, "users", "queries", "Suggested").deliver(users)
