"""Runs a command line, and turns its end into an exit status."""

import importlib
import sys
from collections.abc import Sequence

from graphrec_torch.cli.compose import configure
from graphrec_torch.errors import InputError


def main(argv: Sequence[str]) -> int:
    """Run `python -m graphrec_torch` with these arguments, and return its exit status."""
    try:
        config = configure(list(argv))
        with config.resources:
            importlib.import_module(f"graphrec_torch.cli.tasks.{config.task}").run(config)
    except InputError as error:
        print(error, file=sys.stderr)
        return 2
    return 0
