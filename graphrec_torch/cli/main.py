"""Runs a command line through Hydra, and turns its end into an exit status."""

import argparse
import textwrap
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from hydra._internal.hydra import Hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode

from graphrec_torch.cli import build, keys, saved, sweep
from graphrec_torch.cli.compose import Composer, make_current, started
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.job import Job, Mistake, mistakes
from graphrec_torch.cli.overrides import overrides
from graphrec_torch.cli.terminal import note, say
from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.record import versions
from graphrec_torch.output.files import reporting_failure

_PARTS = "job", "hydra", "all"
_ASKING_FOR_FOLDERS = "hydra.output_subdir", "hydra.job.chdir"


def main(argv: Sequence[str]) -> int:
    """Run `python -m graphrec_torch` with these arguments, and return its exit status."""
    try:
        with mistakes():
            _dispatch(*_parse(argv))
    except Mistake as mistake:
        note(mistake)
        return 2
    except KeyboardInterrupt:
        note("Interrupted.")
        return 130
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}; see --help.")


def _parse(argv: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    """Hydra's options, and the other words."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    for names in ("--help -h", "--version", "--multirun -m", "--run -r", "--resolve"):
        parser.add_argument(*names.split(), action="store_true")
    for names in ("--config-path -cp", "--config-dir -cd", "--config-name -cn", "--package -p"):
        parser.add_argument(*names.split())
    parser.add_argument("--cfg", "-c", choices=_PARTS)
    topics = "all", "config", "defaults", "defaults-tree", "plugins", "searchpath"
    parser.add_argument("--info", "-i", nargs="?", const="all", choices=topics)
    words = [
        "--cfg=job" if word in ("--cfg", "-c") and following not in _PARTS else word
        for word, following in zip(argv, [*argv[1:], ""], strict=False)
    ]
    options, words = parser.parse_known_args(words)
    for word in (word for word in words if word.startswith("-")):
        name = word.partition("=")[0]
        raise InputError(f"There is no option {name}. Settings go as KEY=VALUE; see --help.")
    return options, words


def _dispatch(options: argparse.Namespace, words: list[str]) -> None:
    if options.help:
        return say(_help())
    if options.version:
        return say(f"graphrec-torch {versions()['graphrec-torch']}")
    folders, primary = _own_files(options)
    with started(folders, primary) as hydra, ExitStack() as scratch:
        composer = Composer(hydra.config_loader, primary.name if primary else "config", folders)
        # The user's files may make this a sweep, so at first the words are read as one.
        first = overrides(words, composer.is_group, sweeps=True)
        given = composer.given(first, RunMode.MULTIRUN)
        sweeps = options.multirun or given.get("hydra.mode") == "MULTIRUN"
        lines = first if sweeps else overrides(words, composer.is_group, sweeps=False)
        # Hydra's folders are made only for those who ask.
        place = "hydra.sweep.dir" if sweeps else "hydra.run.dir"
        keeps_folder = any(given.get(key) for key in (place, *_ASKING_FOR_FOLDERS))
        if not keeps_folder:
            folder = scratch.enter_context(TemporaryDirectory()) if sweeps else "."
            unasked = f"{place}={folder}", "hydra.output_subdir=null"
            lines += overrides(unasked, composer.is_group, sweeps=False)
        lines += ["hydra.mode=MULTIRUN"] * sweeps
        if options.info:
            return hydra.show_info(options.info, composer.config_name, lines)
        if options.cfg in ("hydra", "all"):
            shown = options.cfg, options.package, options.resolve
            return hydra.show_cfg(composer.config_name, lines, *shown)
        if sweeps:
            return _sweep(hydra, composer, lines, keeps_folder, options)
        if options.cfg or not (folders or any(key.startswith("hydra") for key in given)):
            # With no folder, callback or logging to see to, Hydra's launch would only cost time.
            composed = hydra.compose_config(composer.config_name, lines, RunMode.RUN)
            make_current(composed, place)
            if options.cfg:
                return _show([composer.config(composed)], options.package)
            Job(composer)(composed)
        else:
            if isinstance(asked := given.get(place), str) and "${" not in asked:
                _make(asked)
            hydra.run(composer.config_name, Job(composer), lines)
        return None


def _sweep(
    hydra: Hydra,
    composer: Composer,
    lines: list[str],
    keeps_folder: bool,
    options: argparse.Namespace,
) -> None:
    plan = sweep.planned(composer, lines, keeps_folder)
    if options.cfg:
        return _show(plan.configs, options.package)
    for config in plan.configs:  # the last run should not be the one to find a mistake
        build.check(config)
    _make(HydraConfig.get().sweep.dir)
    batches = hydra.multirun(composer.config_name, Job(composer, tuple(plan.runs)), lines)
    return plan.show_table([job.return_value for batch in batches for job in batch])


def _make(folder: str) -> None:
    """Hydra would make it too, and fail with a traceback."""
    with reporting_failure(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)


def _own_files(options: argparse.Namespace) -> tuple[list[Path], Path | None]:
    """The user's folders, and their primary file if they name one."""
    folders = []
    for text in filter(None, (options.config_path, options.config_dir)):
        if not (folder := Path(text).expanduser()).is_dir():
            raise InputError(f"There is no folder {text} to take configurations from.")
        folders.append(folder.resolve())
    if (name := options.config_name or (options.config_path and "config")) is None:
        return folders, None
    name += "" if name.endswith((".yaml", ".yml", ".json")) else ".yaml"
    for folder in (*folders, Path.cwd()):
        if (file := folder / Path(name).expanduser()).is_file():
            return folders or [file.parent.resolve()], file.absolute()
    if name == "config.yaml":
        return folders, None
    places = " or ".join([*map(str, folders), "the working folder"])
    raise InputError(f"There is no {name} in {places}. Check --config-name.")


def _show(configs: Sequence[Config], package: str | None) -> None:
    documents = []
    for config in configs:
        values = saved.as_dict(config)
        if package not in (None, "_global_"):
            if package not in (flat := keys.flattened(values, [package])):
                raise InputError(f"task={config.task} has no key {package}.")
            values = flat[package]
        documents.append(
            saved.as_yaml(values) if isinstance(values, dict | list) else f"{values}\n"
        )
    say("---\n".join(documents).removesuffix("\n"))


def _help() -> str:
    lines = [
        textwrap.fill(
            " ".join(keys.options(group)),
            80,
            initial_indent=f"  {group:<10}",
            subsequent_indent=" " * 12,
            break_on_hyphens=False,
        )
        for group in ("task", "algo", "data")
    ]
    template = Path(__file__).with_name("help.txt").read_text("utf-8")
    return template.format(groups="\n".join(lines)).rstrip()
