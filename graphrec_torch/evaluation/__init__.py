"""Splits, metrics and the comparison of algorithms."""

from graphrec_torch.evaluation.comparison import Evaluation, evaluate
from graphrec_torch.evaluation.holdout import CHEN_CLICKS, Holdout, Measurement
from graphrec_torch.evaluation.metrics import METRICS, Metric
from graphrec_torch.evaluation.splits import GivenTest, LeaveLastOut, RandomSplit, Split, TimeSplit

__all__ = [
    "CHEN_CLICKS",
    "METRICS",
    "Evaluation",
    "GivenTest",
    "Holdout",
    "LeaveLastOut",
    "Measurement",
    "Metric",
    "RandomSplit",
    "Split",
    "TimeSplit",
    "evaluate",
]
