"""From the words of a command line to a `Config`."""

from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from graphrec_torch.cli.config import Config

_PACKAGE = Path(__file__).parents[1]
# A wheel has conf/ inside the package, and a checkout has it beside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def configure(words: list[str]) -> Config:
    typed = {key: value for key, _, value in (word.partition("=") for word in words)}
    task = typed.get("task", "experiment" if "experiment" in typed else "recommend")
    with initialize_config_dir(str(CONF), version_base=None):
        composed = compose("config", [f"task={task}", *words])
    values = cast(dict[str, Any], OmegaConf.to_container(composed))
    return Config({"experiment": typed.get("experiment")} | values | {"task": task}, typed)
