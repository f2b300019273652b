"""Runs a command line, and turns its end into an exit status."""

import importlib
import textwrap
import tomllib
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import torch

from graphrec_torch.cli import build
from graphrec_torch.cli.compose import CONF, as_yaml, configure, groups
from graphrec_torch.cli.sweep import Run, sweep
from graphrec_torch.cli.terminal import note, plain_warnings, say
from graphrec_torch.errors import InputError
from graphrec_torch.threads import thread_limit

_FLAGS = {"-h", "--help", "-m", "--multirun", "-c", "--cfg", "--version"}
_EXTRAS = {"matplotlib": "report", "optuna": "tune", "distributed": "distributed"}


def main(argv: Sequence[str]) -> int:
    """Run `python -m graphrec_torch` with these arguments, and return its exit status."""
    try:
        _dispatch(argv)
    except InputError as error:
        note(error)
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get(str(error.name).partition(".")[0])) is None:
            raise
        note(f'This needs {error.name}: install the "{extra}" extra of graphrec-torch.')
    except (MemoryError, RuntimeError) as error:
        if not _is_out_of_memory(error):
            raise
        note("Out of memory. Set a smaller memory=, use less data, or use a larger device.")
    except KeyboardInterrupt:
        note("Interrupted.")
        return 130
    else:
        return 0
    return 2


def _dispatch(argv: Sequence[str]) -> None:
    flags = _FLAGS.intersection(argv)
    if flags & {"-h", "--help"}:
        say(_help())
    elif "--version" in flags:
        say(f"graphrec-torch {_version()}")
    else:
        typed = _typed(argv)
        runs = sweep(typed) if flags & {"-m", "--multirun"} else [Run(configure(typed))]
        if flags & {"-c", "--cfg"}:
            say("\n---\n".join(as_yaml(run.config) for run in runs))
        else:
            _run(runs)


def _run(runs: list[Run]) -> None:
    for run in runs:  # a sweep's last run should not be the one to find a mistake
        build.check(run.config)
    for run in runs:
        if run.heading:
            say(run.heading if run is runs[0] else f"\n{run.heading}")
        run.make_folder()
        config = run.config
        with plain_warnings(config.plan), thread_limit(config.threads), config.resources:
            importlib.import_module(f"graphrec_torch.cli.tasks.{config.task}").run(config)


def _typed(argv: Sequence[str]) -> dict[str, str]:
    """The text of each key. As in Hydra, the last one wins, and a key may have a leading +."""
    typed = {}
    for word in argv:
        if word in _FLAGS or (word == "job" and {"-c", "--cfg"} & set(argv)):  # Hydra's --cfg job
            continue
        key, equals, text = word.partition("=")
        if key.startswith("-"):
            raise InputError(f"There is no option {key}. Settings go as KEY=VALUE; see --help.")
        if not (key and equals):
            raise InputError(
                f"{word} is not KEY=VALUE. Name a log as data.path=FILE, and put a value with "
                "spaces in quotes; see --help."
            )
        typed[key.lstrip("+")] = text
    return typed


def _help() -> str:
    options = groups()
    lines = [
        textwrap.fill(
            " ".join(options[group]),
            80,
            initial_indent=f"  {group:<10}",
            subsequent_indent=" " * 12,
            break_on_hyphens=False,
        )
        for group in ("task", "algo", "data")
    ]
    template = Path(__file__).with_name("help.txt").read_text("utf-8")
    return template.format(groups="\n".join(lines)).rstrip()


def _version() -> str:
    if (project := CONF.with_name("pyproject.toml")).is_file():  # a checkout need not be installed
        return tomllib.loads(project.read_text("utf-8"))["project"]["version"]
    return metadata.version("graphrec-torch")


def _is_out_of_memory(error: Exception) -> bool:
    # On a CPU, torch raises a bare RuntimeError.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "CPUAllocator" in str(error)
