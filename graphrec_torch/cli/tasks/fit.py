"""Fit a model and save it."""

from graphrec_torch.cli.config import Config
from graphrec_torch.cli.fitting import fit
from graphrec_torch.cli.outputs import check_model_path, save_model


def run(config: Config) -> None:
    check_model_path(config)
    if config.algo.name != "auto":
        config.refuse("k", "cluster", "plan", because="task=fit makes no lists")
    fitted = fit(config, keep_queries=True)
    save_model(config, fitted.recommender, fitted.watch)
