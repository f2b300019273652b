"""Runs the CUDA tests for gpu.py, and journals each outcome, in case a later test hangs."""

import json
import os
import re
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

LACKING = re.compile(r"No module named '(?!graphrec_torch|tests)(\w+)")


class Journal:
    def __init__(self, path: Path):
        self.path = path

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, Any]:
        """Skip a file or folder that imports a package, such as Hydra, that is not installed."""
        report = yield
        if report.failed and (lacking := LACKING.search(report.longreprtext)):
            report.outcome = "skipped"
            report.longrepr = str(collector.path), 0, f"needs {lacking[1]}"
        if not report.passed:
            self._write(report.nodeid, report.outcome, report.longreprtext)
        return report

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._write(nodeid, "unfinished", "")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            self._write(report.nodeid, report.outcome, report.longreprtext)

    def _write(self, test: str, outcome: str, detail: str) -> None:
        with self.path.open("a") as journal:
            print(json.dumps([test, outcome, detail[-3000:]]), file=journal)


def run(root: Path, paths: list[str], journal: Path) -> dict[str, Any]:
    os.chdir(root)
    options = "-m cuda -q --tb=short --continue-on-collection-errors -p no:cacheprovider".split()  # noqa: SIM905
    code = pytest.main([*options, *paths], plugins=[Journal(journal)])
    return {"error": f"pytest ended with code {int(code)}"} if code else {}
