"""All that there is to learn from a GPU, in under ten minutes: the CUDA tests, then the times.

    python benchmarks/gpu.py [--output gpu.json] [--trial FOLDER] [DATA:METHOD ...]

This package is timed beside the best form of stock PyTorch, both on the device and from a DataFrame
to a DataFrame. Lists must agree with the CPU's to give a ratio. The JSON is rewritten after every
row, and a row that fails, ruins its process or hangs is recorded and passed over.
It needs neither Hydra nor an installed package.
"""

import argparse
import json
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from worker import Worker

ROOT = Path(__file__).resolve().parent.parent
OURS, TRIAL = "graphrec-torch", "trial kernels"
# The most telling first, in case the time runs out.
JOBS = [
    "gowalla:W",
    "ml-1m-split:W",
    "search-sample:tripartite",
    "gowalla:W+aW2",
    "yelp2018:W",
    "ratings-20m:W",
    "search-full:tripartite",
    "yelp2018:W+aW2",
]
# Synthetic logs with about as many users and rows, for a machine without the data sets.
STAND_INS = {"gowalla": "check-ins", "ml-1m-split": "ratings-20m*0.04"}
TESTS_SHARE = 0.4  # of the budget, at most
MOST_HANGS = 2  # after which a program is left out, so that the others keep some time


class Run:
    """This process never touches the GPU, so nothing can stop it from writing the report."""

    def __init__(self, options: argparse.Namespace):
        self.options, self.worker = options, Worker()
        self.deadline = time.monotonic() + options.budget
        self.report: dict[str, Any] = {"options": vars(options), "finished": False, "rows": []}
        self.hangs: Counter[str] = Counter()

    def all(self) -> bool:
        """Whether everything that we answer for went well. A rival may fail."""
        self.save()
        self.report["machine"] = machine = self.call("gpu_rows.describe", self.options)
        print(machine.get("error", machine), flush=True)
        if "error" not in machine:
            if self.options.tests:
                self.test()
            for job in self.options.jobs:
                self.compare(job)
            self.report["finished"] = True
        self.save()
        ours = [row for row in self.report["rows"] if row["program"] == OURS]
        parts = [machine, self.report.get("tests", {}), *ours]
        return bool(ours) and not any("error" in part for part in parts)

    def test(self) -> None:
        with TemporaryDirectory() as folder:
            (journal := Path(folder) / "journal").touch()
            arguments = ROOT, self.options.tests, journal
            result = self.call("gpu_tests.run", *arguments, most=TESTS_SHARE * self.options.budget)
            self.worker.close()  # tests leave settings and memory behind
            lines = journal.read_text().split("\n")[:-1]  # the last may have been cut short
        last = {test: (outcome, detail) for test, outcome, detail in map(json.loads, lines)}
        self.report["tests"] = result | {
            "counts": Counter(outcome for outcome, _ in last.values()),
            "not_passed": {test: found for test, found in last.items() if found[0] != "passed"},
        }
        print("\nTests:", dict(self.report["tests"]["counts"]), result.get("error", ""), flush=True)
        self.save()

    def compare(self, job: str) -> None:
        loaded = self.row("load", job)
        if "error" in loaded:
            data, _, method = job.partition(":")
            if data in STAND_INS:
                self.compare(f"{STAND_INS[data]}:{method}")
            return
        programs = loaded["programs"]
        stock = [program for program in programs if program not in (OURS, TRIAL)]
        ours: dict[str, float] = {}
        for group in ([OURS], stock, [TRIAL] * (TRIAL in programs)):
            guesses = [self.row("estimate", job, p, s) for p in group for s in programs[p]]
            for guess in sorted(
                (g for g in guesses if "error" not in g), key=lambda g: g["seconds"]
            ):
                arguments = job, guess["program"], guess["setting"], guess["estimate"]
                rows = [self.row(clock, *arguments, ours=ours) for clock in ("device", "dataframe")]
                if group == [OURS]:
                    ours = {row["step"]: row["seconds"] for row in rows if "error" not in row}
                if "error" not in rows[0]:  # otherwise the next best takes its place
                    break

    def row(
        self, step: str, job: str, *arguments: Any, ours: dict[str, float] | None = None
    ) -> dict[str, Any]:
        """Call the function `step` of gpu_rows.py, and record what comes of it."""
        program, setting = arguments[:2] or ("", "")
        row: dict[str, Any] = {"job": job, "step": step, "program": program, "setting": setting}
        if program and self.hangs[program] >= MOST_HANGS:
            row["error"] = "not run: it has hung too often"
        else:
            row |= self.call(f"gpu_rows.{step}", job, self.options, *arguments)
        self.hangs[program] += row.get("hung", False)
        if ours and step in ours and "error" not in row:
            row["ratio"] = row["seconds"] / ours[step]
        self.report["rows"].append(row)
        self.save()
        if step != "estimate" or "error" in row:
            print(f"{job:25} {step:10} {program:16} {setting:15} {_outcome(row)}", flush=True)
        return row

    def call(self, function: str, *arguments: object, most: float | None = None) -> dict[str, Any]:
        left = self.deadline - time.monotonic()
        if left <= 0:
            return {"error": "not run: the time was up"}
        return self.worker.call(min(most or self.options.patience, left), function, *arguments)

    def save(self) -> None:
        # Renamed into place, so that the file is whole whenever the run is cut off.
        draft = self.options.output.with_name(f"{self.options.output.name}.part")
        draft.write_text(json.dumps(self.report, indent=1, default=str) + "\n")
        draft.replace(self.options.output)


def _outcome(row: dict[str, Any]) -> str:
    if "error" in row or "graph" in row:
        return row.get("error") or row["graph"]
    ratio = f", {row['ratio']:.2f}× ours" if "ratio" in row else ""
    scaled = f", scaled from {row['sampled']:,} users" if row["sampled"] else ""
    return f"{row['seconds'] * 1000:,.1f} ms{ratio}{scaled}"


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("jobs", nargs="*", default=JOBS, help="as in peers.py")
    add("--output", type=Path, default=Path("gpu.json"))
    add("--device", default="cuda", help="the card to time")
    add("--trial", type=Path, help="a folder that holds trial kernels, as gpu_kernels.py")
    add("--tests", nargs="*", default=["tests"], help="where the tests are; name none to skip them")
    add("--budget", type=float, default=560, help="seconds for everything")
    add("--patience", type=float, default=60, help="seconds after which a row is stopped")
    add("--limit", type=float, default=2, help="seconds above which a run is scaled from a sample")
    add("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    if options.trial and not (options.trial / "gpu_kernels.py").is_file():
        parser.error(f"{options.trial} holds no gpu_kernels.py")
    if options.output.suffix != ".json" or not options.output.parent.is_dir():
        parser.error("--output must be a .json file in a folder that exists")
    if min(options.budget, options.patience, options.limit, options.repeats) <= 0:
        parser.error("--budget, --patience, --limit and --repeats must be positive")
    sys.path.insert(0, str(ROOT))  # workers inherit it
    run = Run(options)
    try:
        return 0 if run.all() else 1
    finally:
        run.worker.close()


if __name__ == "__main__":
    sys.exit(main())
