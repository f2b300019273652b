"""Splits, metrics and the comparison of algorithms."""

from graphrec_torch.evaluation.backtest import Backtest
from graphrec_torch.evaluation.comparison import evaluate
from graphrec_torch.evaluation.holdout import CHEN_CLICKS, Holdout
from graphrec_torch.evaluation.intervals import Estimate
from graphrec_torch.evaluation.lists import UserLists
from graphrec_torch.evaluation.measurement import Measurement
from graphrec_torch.evaluation.metrics import METRICS, FunctionMetric, Metric, MetricLike
from graphrec_torch.evaluation.results import Evaluation
from graphrec_torch.evaluation.scores import Scores
from graphrec_torch.evaluation.searches import evaluate_search
from graphrec_torch.evaluation.sessions import SessionSplit
from graphrec_torch.evaluation.splits import GivenTest, LeaveLastOut, RandomSplit, Split, TimeSplit

__all__ = [
    "CHEN_CLICKS",
    "METRICS",
    "Backtest",
    "Estimate",
    "Evaluation",
    "FunctionMetric",
    "GivenTest",
    "Holdout",
    "LeaveLastOut",
    "Measurement",
    "Metric",
    "MetricLike",
    "RandomSplit",
    "Scores",
    "SessionSplit",
    "Split",
    "TimeSplit",
    "UserLists",
    "evaluate",
    "evaluate_search",
]
