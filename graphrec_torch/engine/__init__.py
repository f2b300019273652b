"""Applies any operator to blocks of profiles, drops the excluded items and keeps the top k."""

from graphrec_torch.engine.blocks import Engine, Lists
from graphrec_torch.engine.plan import Plan
from graphrec_torch.engine.settings import Settings

__all__ = ["Engine", "Lists", "Plan", "Settings"]
