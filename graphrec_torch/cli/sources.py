"""Where Hydra finds configurations beyond conf/: the user's folders, and the algorithm classes."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigLoadError, ConfigResult, ConfigSource
from omegaconf import OmegaConf

from graphrec_torch.cli import keys, methods, saved
from graphrec_torch.cli.overrides import overrides
from graphrec_torch.cli.text import escaped, is_text, may_be_off
from graphrec_torch.errors import InputError

_INLINE = "algo/_in_"  # followed by a file's name, the algorithm that is written out in that file
_CHOICES = "_choices"  # the options that the primary file chooses
_GLOBAL: dict[str, str | None] = {"package": "_global_"}


class Algorithms(ConfigSource):
    """The `algo` group. It takes any name, since `imports` may yet define it."""

    @staticmethod
    def scheme() -> str:
        return "algorithms"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return config_path in ("", "algo")

    def is_config(self, config_path: str) -> bool:
        return config_path.startswith("algo/")

    def load_config(self, config_path: str) -> ConfigResult:
        values = OmegaConf.create(methods.defaults(config_path.removeprefix("algo/")))
        return ConfigResult(self.provider, self.full_path(), values, {"package": None})

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        if config_path == "algo":
            return [] if results_filter == ObjectType.GROUP else methods.names()
        return [] if results_filter == ObjectType.CONFIG else ["algo"]


class UserFolder(FileConfigSource):
    """A folder of the user's YAML files. In them, keys mean what they do on the command line.

    So ids stay text, and `task: evaluate` chooses the task's file.
    """

    @staticmethod
    def scheme() -> str:
        return "user"

    def is_group(self, config_path: str) -> bool:
        """A folder that happens to be called output or users must not make that key a group."""
        folder = Path(self.path, config_path)
        return not config_path or (not is_text(config_path) and any(folder.glob("*.yaml")))

    def is_config(self, config_path: str) -> bool:
        name = _file_name(config_path)
        return name.removesuffix(".yaml") != "config" and self._file(name).is_file()

    def load_config(self, config_path: str) -> ConfigResult:
        values, header = self._contents(config_path)
        return ConfigResult(self.provider, self.full_path(), OmegaConf.create(values), header)

    def _contents(self, config_path: str) -> tuple[dict[str, Any], dict[str, str | None]]:
        name = _file_name(config_path)
        values, header, is_global = self._read(name)
        if name != config_path:
            return values["algo"], {"package": None}
        if is_global:
            others, chosen = _take_choices(values, name)
            values["defaults"] = others + _as_overrides(chosen)
        return values, header

    def _file(self, name: str) -> Path:
        return Path(self.path, name if name.endswith(".yaml") else f"{name}.yaml")

    def _read(self, name: str) -> tuple[dict[str, Any], dict[str, str | None], bool]:
        """A file's values, its header, and whether its keys are those of the top level."""
        file = self._file(name)
        try:
            text = file.read_text("utf-8-sig")
            header = self._get_header_dict(text)
            package = header["package"] or name.rpartition("/")[0].replace("/", ".")
            at = f"{package}.".removeprefix("_global_").lstrip(".")
            values = _from_json(text) if file.suffix == ".json" else _from_yaml(text, at)
        except (OSError, ValueError, yaml.YAMLError) as error:
            raise InputError(f"Cannot read {file}: {' '.join(str(error).split())}") from None
        if not isinstance(values, dict) or not isinstance(values.get("defaults", []), list):
            raise InputError(f"{file} must hold keys with their values, and defaults as a list.")
        if "given" in values and not at:
            values = saved.without_defaults(values)
        if swept := keys.flattened(values, ["hydra.sweeper.params"]).get("hydra.sweeper.params"):
            lines = overrides((f"{k}={v}" for k, v in swept.items()), self.is_group, sweeps=True)
            values["hydra"]["sweeper"]["params"] = dict(line.split("=", 1) for line in lines)
        return values, header, not at


class PrimaryFile(UserFolder):
    """The file that `--config-name` names. It is laid over the shared keys, as config.yaml is."""

    @staticmethod
    def scheme() -> str:
        return "primary"

    def is_group(self, config_path: str) -> bool:
        return not config_path

    def is_config(self, config_path: str) -> bool:
        return _file_name(config_path) in (Path(self.path).name, _CHOICES)

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        return []

    def _contents(self, config_path: str) -> tuple[dict[str, Any], dict[str, str | None]]:
        if not self.is_config(config_path):
            raise ConfigLoadError(f"Config not found: {config_path}")
        values = self._read(name := Path(self.path).name)[0]
        if config_path.startswith(_INLINE):
            return values["algo"], {"package": None}
        adapts_an_experiment = values.get("experiment") is not None
        others, chosen = _take_choices(values, name)
        experiment = {"experiment": chosen.pop("experiment", None)}
        if (
            config_path == _CHOICES
        ):  # here, they replace a task's choices, and yield to an experiment's
            return {"defaults": _as_overrides(chosen)}, _GLOBAL
        last = [entry for entry in others if str(_group_of(entry)).startswith("override ")]
        own = [_CHOICES, *(entry for entry in others if entry not in last)]
        middle = [experiment, *own] if adapts_an_experiment else [*own, experiment]
        return values | {"defaults": ["_shared", *middle, *last]}, _GLOBAL

    def _file(self, name: str) -> Path:
        return Path(self.path)


def _file_name(config_path: str) -> str:
    is_inline = config_path.startswith(_INLINE)
    return unquote(config_path.removeprefix(_INLINE)) if is_inline else config_path


def _take_choices(values: dict[str, Any], name: str) -> tuple[list[Any], dict[str, Any]]:
    """Remove a file's choices among the groups. Returns its other defaults, and those choices."""
    others, chosen = [], {}
    for entry in values.pop("defaults", []):
        group = (
            str(_group_of(entry)).removeprefix("override ").removeprefix("optional ").lstrip("/")
        )
        if group in keys.GROUPS and group != name.partition("/")[0]:
            chosen[group] = next(iter(entry.values()))
        elif str(entry).lstrip("/").removesuffix(".yaml") != "config":  # it is always included
            others.append(entry)
    if "_self_" not in others:
        first_override = sum(not str(_group_of(e)).startswith("override ") for e in others)
        others.insert(first_override, "_self_")
    for group in keys.GROUPS:
        value = values.get(group)
        if group == name.partition("/")[0]:
            continue
        if isinstance(value, str):
            chosen[group] = values.pop(group)
        elif group == "algo" and isinstance(value, dict) and value.keys() & {"name", "_target_"}:
            # As an option of the group, it replaces another whole, and is not merged into it.
            if "algo" not in chosen:
                chosen[group] = _INLINE.removeprefix("algo/") + quote(name, safe="")
                del values[group]
        elif group == "data" and isinstance(value, dict):
            if value.get("name") in keys.options(group):
                chosen[group] = value.pop("name")
        elif value is None:
            values.pop(group, None)
    return others, chosen


def _group_of(entry: object) -> str | None:
    return next(iter(entry), None) if isinstance(entry, dict) else None


def _as_overrides(chosen: dict[str, Any]) -> list[Any]:
    return [{f"override /{group}": option} for group, option in chosen.items()]


def _from_json(text: str) -> Any:
    """The configuration that a task wrote into its result."""
    result = json.loads(text)
    if not isinstance(result, dict) or not isinstance(result.get("config"), dict):
        raise ValueError("it has no config, as the results of a task do.")
    return {"given": []} | escaped(result["config"])


def _from_yaml(text: str, at: str) -> Any:
    if (root := yaml.compose(text, yaml.SafeLoader)) is None:
        return {}
    if not isinstance(root, yaml.MappingNode):
        return None
    _quote_text(root, at.rstrip("."))
    return OmegaConf.to_container(OmegaConf.create(yaml.serialize(root)))


def _quote_text(node: yaml.Node, key: str, in_list: bool = False) -> None:
    """YAML would read the ids 007, 1e3 and NO as 7, 1000.0 and false."""
    if isinstance(node, yaml.MappingNode):
        for name, value in node.value:
            if "." in str(name.value) and key in (
                "",
                "data",
                "algo",
                "split",
                "cluster",
                "visitor",
            ):
                outer, _, inner = name.value.partition(".")
                raise ValueError(f"YAML has no dotted keys. Indent {inner} under {outer}.")
            _quote_text(value, f"{key}.{name.value}".lstrip("."))
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _quote_text(item, key, in_list=True)
    elif isinstance(node, yaml.ScalarNode) and is_text(key):
        is_null = node.tag.endswith(":null") and not in_list
        if not (is_null or (may_be_off(key) and node.value.lower() in ("true", "false"))):
            node.tag, node.style = "tag:yaml.org,2002:str", '"'
