"""A run's configuration in the form that runs again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from graphrec_torch.cli import keys
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.text import escaped
from graphrec_torch.output.files import atomic

_CHOSEN_BY = {"data.name": "data", "cluster.local": "cluster"}


def as_dict(config: Config) -> dict[str, Any]:
    """Every key with its value. `given` lists those that the user set, though to their defaults.

    That matters: beside a saved model, `side=auto` replaces a setting, and the default does not.
    """
    values, known = config.to_dict(), keys.defaults(config.task, config.experiment)
    given = [
        _CHOSEN_BY.get(key, key)
        for key, value in keys.flattened(values, known).items()
        if key not in ("task", "experiment") and value == known[key]
        if config.given_among(key) or _CHOSEN_BY.get(key) in config.given
    ]
    return {"task": config.task} | values | {"given": given}


def as_yaml(value: Any) -> str:
    return OmegaConf.to_yaml(OmegaConf.create(escaped(value)))


def without_defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    """What the user had set in a saved configuration, or has changed in it since."""
    known = keys.defaults(values.get("task", "recommend"), values.get("experiment"))
    given = ["task", "experiment", *(values["given"] or [])]
    kept: dict[str, Any] = {}
    for key, value in keys.flattened(values, known).items():
        if key != "given" and (
            _CHOSEN_BY.get(key, key) in given or (key, value) not in known.items()
        ):
            *parents, name = key.split(".")
            inner = kept
            for parent in parents:
                inner = inner.setdefault(parent, {})
            inner[name] = value
    return kept


def write_config(config: Config, file: Path) -> None:
    with atomic(file) as temporary:
        temporary.write_text(as_yaml(as_dict(config)), "utf-8")
