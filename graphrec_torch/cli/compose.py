"""Hydra, set up for a command; and from what it composes for a run to a checked `Config`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import hydra
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, read_write
from omegaconf.errors import InterpolationKeyError, UnsupportedInterpolationType

from graphrec_torch.cli import keys, methods
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.imports import import_all, targets_in
from graphrec_torch.cli.overrides import parsed
from graphrec_torch.cli.sources import Algorithms, PrimaryFile, UserFolder
from graphrec_torch.cli.text import escaped, is_text, unmarked
from graphrec_torch.errors import InputError


@contextmanager
def started(folders: Sequence[Path], primary: Path | None) -> Iterator[Hydra]:
    """Hydra, searching the user's files before conf/.

    `hydra.main` would do this too. But it reads `sys.argv`, composes everything twice, ends every
    mistake with a traceback and status 1, and in 1.3.2 does not start on Python 3.14.
    """
    # Hydra 1.3 behaves as 1.1 unless it is told otherwise, and later ones warn if they are told.
    if hydra.__version__.startswith("1.3."):
        hydra.version.setbase("1.3")
    for source in (Algorithms, PrimaryFile, UserFolder):
        Plugins.instance().register(source)
    path = create_config_search_path(str(keys.CONF))
    path.prepend("classes", "algorithms://", SearchPathQuery(provider="schema"))
    own = [f"primary://{primary}"] * bool(primary) + [f"user://{folder}" for folder in folders]
    for place in own:
        path.prepend("command-line", place, SearchPathQuery(provider="main"))
    try:
        yield Hydra.create_main_hydra2("graphrec_torch", path)
    finally:
        GlobalHydra.instance().clear()
        HydraConfig.instance().cfg = None


def make_current(composed: DictConfig, *folder_keys: str) -> None:
    """Let `${hydra:...}` describe a run that Hydra has not launched. The keys hold its folder."""
    HydraConfig.instance().set_config(composed)
    folder = Path(*(str(OmegaConf.select(composed, key)) for key in folder_keys))
    with read_write(composed.hydra):
        composed.hydra.runtime.output_dir = str(folder.absolute())
    HydraConfig.instance().set_config(composed)


@dataclass(frozen=True)
class Composer:
    """What a run needs beside its overrides. A launcher may send it to another process."""

    loader: ConfigLoader
    config_name: str
    folders: Sequence[Path]

    def is_group(self, key: str) -> bool:
        return any(source.is_group(key) for source in self.loader.get_sources())

    def given(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> dict[str, Any]:
        """The keys that the user's files and `overrides` set, with the values as written there."""
        found: dict[str, Any] = {}
        if self.folders:
            files = self.loader.compute_defaults_list(self.config_name, list(overrides), mode)
            for file in files.defaults:
                values = self._own_file(str(file.config_path))
                for entry in values.pop("defaults", []):
                    for group in keys.GROUPS:
                        if isinstance(entry, dict) and f"override /{group}" in entry:
                            found[group] = entry[f"override /{group}"]
                found |= keys.flattened(values, at=f"{file.package}." if file.package else "")
        for override in parsed(overrides):
            value = None if override.is_sweep_override() else override.value()
            found |= keys.flattened({override.key_or_group: value})
        return found

    def import_modules(self, values: Mapping[str, Any], start: Path) -> list[str]:
        imports = values.get("imports") or []
        keys.check_value("imports", imports, [])
        names = [str(name) for name in (imports if isinstance(imports, list) else [imports])]
        return import_all(names, list(targets_in(dict(values))), self.folders, start)

    def config(self, composed: DictConfig) -> Config:
        """The settings of the run that `HydraConfig` describes."""
        about = HydraConfig.get()
        given = self.given(_plain(about.overrides.task))
        values = _plain(composed)
        values.pop("hydra", None)
        for key in (key for key, value in given.items() if value == "???"):
            raise InputError(f"{key} needs a value. Give it one, as in {key}=VALUE.")
        known = _known_keys(values)
        written = keys.flattened(values, known)
        self._complete_algorithms(values, given, Path(about.runtime.cwd))
        resolved = unmarked(_resolved(values))
        for key in (key for key in written if key not in known):
            top = key.partition(".")[0]
            is_ours = any(top == each.partition(".")[0] for each in known)
            if is_ours or top not in _mentioned(f"{values} {_plain(about)}"):
                raise InputError(keys.wrong_key(key, known))
            resolved.pop(top, None)
        flat = keys.flattened(resolved, known)
        for key, default in known.items():
            if key not in flat:
                raise InputError(f"{key} cannot be removed. Give it a value, or leave it alone.")
            keys.check_value(key, flat[key], default)
        stated = ["data" if key == "data.name" else key for key in given]
        return Config(resolved, dict.fromkeys(stated))

    def _complete_algorithms(
        self, values: dict[str, Any], given: Mapping[str, Any], start: Path
    ) -> None:
        """Import the user's modules, and give `algo` and `algos` what their names stand for."""
        values["imports"] = self.import_modules(values, start)

        def from_file(name: str) -> dict[str, Any] | None:
            if not any((folder / "algo" / f"{name}.yaml").is_file() for folder in self.folders):
                return None
            composed = self.loader.load_configuration("config", [f"algo={name}"], RunMode.RUN)
            entry = _plain(composed.algo)
            values["imports"] = self.import_modules(values | {"algo": entry}, start)
            return entry

        algo = _as_given(values["algo"], given)
        if "_target_" not in algo and algo["name"] not in methods.names():
            if from_file(name := str(algo["name"])) is None:
                offered = self.loader.get_group_options("algo")
                raise InputError(keys.wrong_option("algo", name, offered))
            algo = methods.expanded(algo, from_file)
        values["algo"] = methods.with_defaults(methods.with_parts_expanded(algo, from_file))
        if "algos" in values:
            values["algos"] = methods.expanded(values["algos"], from_file)

    def _own_file(self, config_path: str) -> dict[str, Any]:
        """The values of a file in the defaults list, if it is one of the user's."""
        for source in self.loader.get_sources():
            if isinstance(source, UserFolder) and source.is_config(config_path):
                return _plain(source.load_config(config_path).config)
        return {}


def _as_given(algo: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Undo what merging does to an algorithm that replaces another."""
    if not isinstance(algo, dict) or not algo.keys() & {"name", "_target_"}:
        raise InputError("algo needs a _target_ or a name. Add one to its file.")
    parameters = {key.split(".")[1] for key in given if key.startswith("algo.")}
    if "_target_" in algo:
        parameters = parameters - {"name"} if "name" in algo else set(algo)
    if parameters & {"name", "_target_"}:  # any other defaults are those of the earlier algorithm
        algo = {key: value for key, value in algo.items() if key in parameters}
    for key, inner in _mappings_in(algo, "algo"):
        if isinstance(given.get(key), str):  # algo.base.beta=0.2 has replaced algo.base=rp3beta
            inner.setdefault("name", given[key])
    return algo


def _mappings_in(values: dict[str, Any], at: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield f"{at}.{key}", value
            yield from _mappings_in(value, f"{at}.{key}")


def _known_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    for key in ("task", "algo"):
        if values.get(key) is None:
            raise InputError(f"{key} cannot be removed. Give it a value, or leave it alone.")
    task, experiment = values["task"], values.get("experiment")
    if experiment is not None and task != "experiment":
        raise InputError(f"experiment={experiment} is a task itself. Remove task={task}.")
    return keys.defaults(task, experiment)


def _mentioned(text: str) -> set[str]:
    """The keys that interpolations read. The user may add any key for that purpose."""
    return set(re.findall(r"\$\{(?:oc\.select:)?\.*([\w-]+)", text))


def _resolved(values: dict[str, Any]) -> dict[str, Any]:
    """Resolve the interpolations. In a path or an id, one that names no key is text."""
    if "${" not in str(values):
        return values
    config = OmegaConf.create(values)
    for key, value in keys.flattened(values).items():
        items = (
            {f"{key}.{at}": v for at, v in enumerate(value)}
            if isinstance(value, list)
            else {key: value}
        )
        for place, text in items.items() if is_text(key) else ():
            try:
                OmegaConf.select(config, place)
            except (InterpolationKeyError, UnsupportedInterpolationType):
                OmegaConf.update(config, place, escaped(text))
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))


def _plain(node: Any) -> Any:
    return OmegaConf.to_container(node)
