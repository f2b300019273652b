"""Ways to run the command line in a test, and a small log to run it on."""

import contextlib
import io
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pandas as pd
import yaml

import graphrec_torch
from graphrec_torch import InputError
from graphrec_torch.cli import build
from graphrec_torch.cli.main import main

CLICKS = """user_id,item_id,query
ann,a,jazz
ann,b,jazz
ann,b,Jazz
bob,b,jazz
bob,c,blues
cy,c,blues
cy,d,rock
007,a,jazz
7,d,rock
lone,z,
"""


@dataclass
class Result:
    status: int
    out: str
    err: str


def call(*argv):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = main(argv)
    return Result(status, out.getvalue(), err.getvalue())


def succeed(*argv):
    """What the command prints."""
    result = call(*argv)
    assert result.status == 0, result.err
    return result.out


def refusal(*argv):
    """The one line that the command fails with."""
    result = call(*argv)
    assert result.status == 2, result.out
    [line] = result.err.splitlines()
    return line


def rows(*argv):
    """The table that the command writes."""
    succeed(*argv, "output=rows.parquet")
    return pd.read_parquet("rows.parquet")


def configured(*argv):
    """The settings that the command's run gets."""
    with mock.patch.object(build, "check", side_effect=InputError) as check:
        result = call(*argv)
    assert check.called, result.err
    return check.call_args.args[0]


def shown(*argv):
    """What --cfg prints, for each run."""
    return list(yaml.safe_load_all(succeed("--cfg", *argv)))


def start(*argv, **options):
    """The command as a process of its own."""
    paths = [str(Path(graphrec_torch.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-m", "graphrec_torch", *argv]
    return subprocess.Popen(command, env=environment, **pipes | options)
