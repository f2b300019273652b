"""`evaluate`: algorithms side by side on one or several splits of a log."""

import dataclasses
import statistics
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd

from graphrec_torch.algorithms import Algorithm
from graphrec_torch.errors import InputError, check_whole
from graphrec_torch.evaluation.foreign import measure_table
from graphrec_torch.evaluation.holdout import Holdout, Measurement, Progress
from graphrec_torch.evaluation.intervals import paired_margin
from graphrec_torch.evaluation.metrics import parse_metrics
from graphrec_torch.evaluation.splits import GivenTest, RandomSplit, Split, repeated
from graphrec_torch.recommender import Chooser, Recommender

Candidate: TypeAlias = Algorithm | Chooser | pd.DataFrame


@dataclass(frozen=True)
class Evaluation:
    """For each algorithm's label, a `Measurement` for each split. The first is the baseline."""

    measurements: dict[str, list[Measurement]]

    def __getitem__(self, key: str) -> Any:
        """An algorithm's metrics by its label. A lone algorithm's are also found by name."""
        if key in self.measurements:
            return self._flat(self.measurements[key])
        if key not in (found := self.to_dict()):
            raise KeyError(f"{key} is none of {', '.join({**self.measurements, **found})}")
        return found[key]

    def to_dict(self) -> dict[str, Any]:
        """One flat object of metrics, or for several algorithms one under each label.

        Repeated splits give means, and add `METRIC_std`. Each algorithm after the first adds
        `METRIC_diff`, its difference from the first, and `METRIC_diff_low` and `_high`, the paired
        95% interval of that. `empty_lists` counts the users who got no item, if any did.
        """
        found = {label: self._flat(runs) for label, runs in self.measurements.items()}
        return found if len(found) > 1 else next(iter(found.values()))

    def to_frame(self) -> pd.DataFrame:
        """A row of metrics for each algorithm."""
        rows = {label: _means(runs) for label, runs in self.measurements.items()}
        frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis("algorithm")
        return frame.fillna({"empty_lists": 0})

    def curves(self) -> pd.DataFrame:
        """`algorithm, k, hits, precision, recall` for every k measured, as means over splits."""
        curves = {
            label: pd.concat([run.curve() for run in runs]).groupby("k").mean()
            if len(runs) > 1
            else runs[0].curve().set_index("k")
            for label, runs in self.measurements.items()
        }
        return pd.concat(curves, names=["algorithm"]).reset_index()

    def __repr__(self) -> str:
        return self.to_frame().to_string()

    def _flat(self, runs: list[Measurement]) -> dict[str, float]:
        baseline = next(iter(self.measurements.values()))
        flat, theirs = _means(runs), _means(baseline)
        for metric in runs[0].estimates:
            if len(runs) > 1:
                flat[f"{metric}_std"] = statistics.stdev(run[metric] for run in runs)
            if runs is not baseline and metric in theirs:
                difference = flat[f"{metric}_diff"] = flat[metric] - theirs[metric]
                sides = ([run.estimates[metric] for run in side] for side in (runs, baseline))
                if (margin := paired_margin(*sides)) is not None:
                    flat[f"{metric}_diff_low"] = difference - margin
                    flat[f"{metric}_diff_high"] = difference + margin
        return flat


def evaluate(
    algorithms: Any,
    log: pd.DataFrame,
    test: pd.DataFrame | Split | None = None,
    *,
    k: int = 10,
    metrics: Iterable[str] | str | None = None,
    repeats: int = 1,
    clicks: Sequence[int] | None = None,
    sample: int | None = None,
    seed: int = 0,
    recommender: Recommender | None = None,
    progress: Progress | None = None,
    on_holdout: Callable[[Holdout], object] | None = None,
    **settings: Any,
) -> Evaluation:
    """Measure one algorithm, a list of them, or a mapping from labels to them.

    Each is an `Algorithm`, its name, an `Auto`, or a table of recommendations from elsewhere.
    `test` is a split of `log`, or the test rows themselves; by default it is a random tenth of
    the pairs. `repeats` draws a random split that many times. `clicks` and `sample` narrow the
    users; see `Holdout`. Other keywords, such as `device`, are `Recommender`'s, or come with
    `recommender`. `on_holdout` is shown the first split before anything is measured.
    """
    candidates, chosen = labelled(algorithms), parse_metrics(metrics, k)
    if isinstance(test, pd.DataFrame):
        test = GivenTest(test)
    splits = repeated(RandomSplit(seed=seed) if test is None else test, repeats)
    of_lists = [metric for metric in chosen if metric.k]
    if any(isinstance(candidate, pd.DataFrame) for candidate in candidates.values()):
        if repeats > 1:
            raise InputError("A table of recommendations belongs to one split. Leave out repeats.")
        if metrics is not None and of_lists != chosen:
            raise InputError("ranking_score needs every item's score, which a table does not have.")
    if sample is not None:
        check_whole("sample", sample, 1)
    if recommender and settings:
        raise InputError(f"Give {', '.join(settings)} to the recommender, or leave that out.")
    recommender = recommender or Recommender(**settings)
    found: dict[str, list[Measurement]] = {label: [] for label in candidates}

    def report(done: int, total: int) -> None:
        if progress:
            progress(sum(map(len, found.values())) * total + done, repeats * len(found) * total)

    for split in splits:
        holdout = Holdout.of(log, split, recommender, clicks=clicks).sample(sample, seed)
        if on_holdout and split is splits[0]:
            on_holdout(holdout)
        for label, candidate in candidates.items():
            found[label].append(
                measure_table(holdout, candidate, of_lists, named=metrics is not None)
                if isinstance(candidate, pd.DataFrame)
                else holdout.measure(candidate, map(str, chosen), progress=report)
            )
    for label, (run, *_) in found.items():
        if run.algorithm is not None and 2 * run.empty_lists > run.users:
            warnings.warn(
                f"{label} gave empty lists to {run.empty_lists:,} of {run.users:,} users, which "
                "count as misses. Only items with a score above zero are listed.",
                stacklevel=2,
            )
    return Evaluation(found)


def labelled(algorithms: Any) -> dict[str, Candidate]:
    """Each candidate under its name, with its own parameters where names are shared."""
    if isinstance(algorithms, Mapping) and "name" not in algorithms:
        found = {str(label): _candidate(each) for label, each in algorithms.items()}
    else:
        several = isinstance(algorithms, list | tuple)
        candidates = [_candidate(each) for each in (algorithms if several else [algorithms])]
        names, found = Counter(map(_name, candidates)), {}
        for number, candidate in enumerate(candidates, 1):
            name = _name(candidate)
            label = name + _changes(candidate) if names[name] > 1 else name
            found[f"{label} #{number}" if label in found else label] = candidate
    if not found:
        raise InputError("There is nothing to evaluate. Name at least one algorithm.")
    return found


def _candidate(given: Any) -> Candidate:
    if isinstance(given, pd.DataFrame | Chooser):
        return given
    if not isinstance(given, Algorithm | str | Mapping):
        raise InputError(
            "evaluate takes algorithms, their names or tables of recommendations; "
            f"not a {type(given).__name__}."
        )
    return Algorithm.from_config(given)


def _name(candidate: Candidate) -> str:
    if isinstance(candidate, pd.DataFrame):
        return "table"
    return getattr(candidate, "name", type(candidate).__name__.lower())


def _changes(candidate: Candidate) -> str:
    """The numbers and words among an algorithm's parameters that are not its defaults."""
    changed = [
        f"{field.name}={value}"
        for field in (dataclasses.fields(candidate) if isinstance(candidate, Algorithm) else ())
        if (value := getattr(candidate, field.name)) != field.default and field.name != "members"
    ]
    return f"({', '.join(changed)})" if changed else ""


def _means(runs: list[Measurement]) -> dict[str, float]:
    means = {key: statistics.mean(run[key] for run in runs) for key in runs[0].to_dict()}
    empty = statistics.mean(run.empty_lists for run in runs)
    return means | {"empty_lists": empty} if empty else means
