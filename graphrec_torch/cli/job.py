"""One run, as Hydra calls it: in this process, or in a launcher's."""

import importlib
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path

import torch
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from graphrec_torch.cli import build, keys, saved
from graphrec_torch.cli.compose import Composer
from graphrec_torch.cli.config import Config
from graphrec_torch.cli.terminal import plain_warnings, say
from graphrec_torch.errors import InputError
from graphrec_torch.output.files import reporting_failure
from graphrec_torch.threads import thread_limit

Rows = list[dict[str, object]]
"""What a run adds to the joint table of a sweep."""

_EXTRAS = {"matplotlib": "report", "optuna": "tune", "distributed": "distributed"}


class Mistake(BaseException):
    """One line for the user. It is no `Exception`, which Hydra would report, and then sweep on."""


@dataclass(frozen=True)
class Run:
    """A sweep's plan for one run. `changes` give it an output of its own, perhaps in `folder`."""

    heading: str = ""
    changes: Mapping[str, str | None] = field(default_factory=dict)
    folder: str | None = None

    def applied_to(self, config: Config) -> Config:
        return Config(config.to_dict() | dict(self.changes), config.given)


@dataclass(frozen=True)
class Job:
    """The task function. `runs` are those of a sweep, in the order of their numbers."""

    composer: Composer
    runs: tuple[Run, ...] = ()
    process: int = field(default_factory=os.getpid)

    def __call__(self, composed: DictConfig) -> Rows:
        about = HydraConfig.get()
        run = self.runs[about.job.num] if self.runs else Run()
        with mistakes(), self._printing_whole():
            config = run.applied_to(self.composer.config(composed))
            if about.output_subdir is not None:  # Hydra's own copy does not say what was given
                file = Path(about.runtime.output_dir, about.output_subdir, "config.yaml")
                saved.write_config(config, file)
            build.check(config)
            if run.heading:
                say(run.heading)
            if run.folder is not None:
                with reporting_failure(run.folder):
                    Path(run.folder).expanduser().mkdir(exist_ok=True)
            task = importlib.import_module(f"graphrec_torch.cli.tasks.{config.task}")
            with plain_warnings(config.plan), thread_limit(config.threads), config.resources:
                return task.run(config) or []

    @contextmanager
    def _printing_whole(self) -> Iterator[None]:
        """Runs in other processes print when they end, so that their lines do not mingle."""
        if os.getpid() == self.process:
            yield
            return
        try:
            with redirect_stdout(printed := io.StringIO()):
                yield
        finally:
            say(printed.getvalue().removesuffix("\n"))


@contextmanager
def mistakes() -> Iterator[None]:
    """Turn each error that the user can put right into a `Mistake`."""
    try:
        yield
    except InputError as error:
        raise Mistake(str(error)) from None
    except (HydraException, OmegaConfBaseException) as error:
        raise Mistake(_one_line(error)) from None
    except ModuleNotFoundError as error:
        if (extra := _EXTRAS.get(str(error.name).partition(".")[0])) is None:
            raise
        message = f'This needs {error.name}: install the "{extra}" extra of graphrec-torch.'
        raise Mistake(message) from None
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch raises a bare RuntimeError.
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "CPUAllocator" in str(error):
            message = "Out of memory. Set a smaller memory=, use less data, or use a larger device."
            raise Mistake(message) from None
        raise


def _one_line(error: Exception) -> str:
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        if group not in keys.GROUPS and (top := group.partition("/")[0]) in keys.GROUPS:
            group, name = top, str(error.missing_cfg_file).partition("/")[2]
        return keys.wrong_option(group, name, error.options)
    causes = [str(each).strip().split("\n\n")[0] for each in (error, error.__cause__) if each]
    text = ": ".join(cause.split("\n    full_key")[0] for cause in causes if cause)
    return f"Cannot compose the settings: {' '.join(text.split())}"
