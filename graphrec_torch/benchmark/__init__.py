"""This machine's CPU beside its GPU, and the tuned path beside `backend=torch`."""

from graphrec_torch.benchmark.comparison import Row, benchmark

__all__ = ["Row", "benchmark"]
