"""From a command line's keys and values to a `Config`."""

import copy
import difflib
import functools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from graphrec_torch.cli.config import Config
from graphrec_torch.cli.values import TEXT_KEYS, read_value
from graphrec_torch.errors import InputError

_PACKAGE = Path(__file__).parents[1]
# A wheel has conf/ inside the package, and a checkout has it beside.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def groups() -> dict[str, list[str]]:
    """Each group, such as "algo", with its options."""
    folders = sorted(folder for folder in CONF.iterdir() if folder.is_dir())
    return {folder.name: sorted(file.stem for file in folder.glob("*.yaml")) for folder in folders}


def configure(typed: Mapping[str, str]) -> Config:
    """The defaults of the groups that `typed` chooses, with its other values in place."""
    chosen = _choices(typed)
    values = {key: read_value(key, text) for key, text in typed.items() if key not in chosen}
    try:
        composed = copy.deepcopy(_defaults(tuple(chosen.items())))
        known = _flat(OmegaConf.to_container(composed, resolve=True))
        for key, value in values.items():
            _check(key, value, known, chosen)
            if key not in TEXT_KEYS:
                OmegaConf.update(composed, key, value, force_add=key not in known)
        plain = cast(dict[str, Any], OmegaConf.to_container(composed, resolve=True))
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(f"Cannot compose the settings: {str(error).splitlines()[0]}") from None
    config = Config({"task": chosen["task"], "experiment": chosen.get("experiment")} | plain, typed)
    for key in values.keys() & TEXT_KEYS:  # OmegaConf would take ${x} or ??? for its own syntax
        config.set(key, values[key])
    return config


def as_yaml(config: Config) -> str:
    import yaml

    return yaml.safe_dump(config.to_dict(), sort_keys=False, allow_unicode=True).rstrip()


def _choices(typed: Mapping[str, str]) -> dict[str, str]:
    options = groups()
    chosen = {key: name for key, name in typed.items() if key in options}
    for group, name in chosen.items():
        if "," in name:
            read_value(group, name)  # points to --multirun
        if name not in options[group]:
            hint = _hint(name, options[group], f"{group}=")
            if group == "data" and not hint:
                hint = f" For a file of your own, use data.path={name}."
            listed = ", ".join(options[group])
            raise InputError(f"{group} must be one of {listed}; not {name!r}.{hint}")
    task = chosen.setdefault("task", "experiment" if "experiment" in chosen else "recommend")
    if "experiment" in chosen and task != "experiment":
        raise InputError(f"experiment={chosen['experiment']} is a task itself. Remove task={task}.")
    return chosen


@functools.cache
def _defaults(chosen: tuple[tuple[str, str], ...]) -> DictConfig:
    with initialize_config_dir(str(CONF), version_base=None):
        return compose("config", [f"{group}={name}" for group, name in chosen])


def _flat(values: Any, prefix: str = "") -> dict[str, Any]:
    """Every dotted key with its value, the mappings included."""
    found = {}
    for key, value in values.items():
        found[f"{prefix}{key}"] = value
        if isinstance(value, dict):
            found |= _flat(value, f"{prefix}{key}.")
    return found


def _check(key: str, value: Any, known: dict[str, Any], chosen: dict[str, str]) -> None:
    if key in ("algo.name", "data.name"):
        raise InputError(f"Write {key.removesuffix('.name')}={value}, not {key}={value}.")
    if key not in known:
        if known.get(key.rpartition(".")[0]) != {}:  # an empty mapping takes any key
            raise InputError(_unknown_key(key, known, chosen["task"]))
    elif isinstance(known[key], bool) and not isinstance(value, bool):
        raise InputError(f"{key} must be true or false, not {value!r}.")
    elif isinstance(known[key], dict) and known[key] and not isinstance(value, dict):
        inner = ", ".join(f"{key}.{name}" for name in known[key])
        raise InputError(f"{key} takes no value itself. Set one of {inner}.")


def _unknown_key(key: str, known: dict[str, Any], task: str) -> str:
    group, _, name = key.partition(".")
    if group == "algo":
        parameters = [each for each in known["algo"] if each != "name"]
        return (
            f"algo={known['algo.name']} has no parameter {name}. "
            f"It has: {', '.join(parameters) or 'none'}.{_hint(name, parameters, 'algo.')}"
        )
    nested = [each for each in known if each.endswith(f".{key}")]
    hint = f" Did you mean {nested[0]}?" if nested else _hint(key, [*known, *groups()])
    tasks = [
        f"task={other}"
        for other in groups()["task"]
        if key in _flat(OmegaConf.to_container(OmegaConf.load(CONF / "task" / f"{other}.yaml")))
    ]
    elsewhere = f" It belongs to {', '.join(tasks)}." if tasks else ""
    return f"task={task} has no key {key}.{elsewhere}{hint or ' List its keys with --cfg.'}"


def _hint(word: str, options: Iterable[str], prefix: str = "") -> str:
    close = difflib.get_close_matches(word.lower(), list(options), 1)
    return f" Did you mean {prefix}{close[0]}?" if close else ""
