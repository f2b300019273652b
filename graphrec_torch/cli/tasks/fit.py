"""Fit a model and save it."""

from pathlib import Path

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.cli import build
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.fitting import fit
from graphrec_torch.cli.outputs import check_model_path, save_model
from graphrec_torch.errors import InputError
from graphrec_torch.recommender import storage


def run(config: Config) -> None:
    check_model_path(config)
    if isinstance(build.algorithm(config), Algorithm):
        config.refuse("k", "cluster", "plan", because="task=fit makes no lists")
    forgotten = (
        "data" not in config.given and config.data.path is None and config.data.name == "example"
    )
    if forgotten and _holds_real_data(config.model):
        raise InputError(
            f"{config.model} would be replaced by a model of the synthetic example. "
            "Name your log with data.path=FILE, or add data=example."
        )
    fitted = fit(config, whole=True)
    with storage.locked(config.model):
        save_model(config, fitted.recommender, fitted.watch)


def _holds_real_data(model: str) -> bool:
    file = Path(model).expanduser()
    return file.exists() and file.stat().st_size > 0 and not storage.is_of_the_example(model)
