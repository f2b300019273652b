"""Applies any operator to blocks of profiles, drops the excluded items and keeps the top k.

A request goes through these modules in turn:

    program    records a linear operator as a flat list of steps
    planner    chooses the side, the threads and the block size, from a `forecast` and the `memory`
    engine     cuts the job into blocks, and runs them here or on `dask` workers
    runners    walk one block through the steps, in the `numbering` of nodes that suits the kernels
    transfer   brings a GPU's lists to the host
"""

from graphrec_torch.engine.engine import Engine
from graphrec_torch.engine.jobs import Lists
from graphrec_torch.engine.plan import Plan
from graphrec_torch.engine.settings import Settings

__all__ = ["Engine", "Lists", "Plan", "Settings"]
