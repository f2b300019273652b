"""Applies any operator to blocks of profiles, drops the excluded items and keeps the top k.

A request goes through these modules in turn:

    program    records an operator as a flat list of steps
    planner    chooses the side, the threads and the block size, from a `forecast` and the `memory`
    repeats    finds the users who are equal, so that their list is ranked once
    engine     cuts the job into blocks, and runs them here or on `dask` workers
    runners    walk one block through the steps, in the `numbering` of nodes that suits the kernels
    transfer   brings a GPU's lists to the host

The words that these modules share:

    profile    one user's row of the operator's input, such as the items that they clicked
    hop        a product with a sparse matrix, and a walk is all the steps for some profiles
    block      the users of one call to a runner, whose results are yielded together
    panel      16 (CPU) or 32 (GPU) users of a block as one dense `[node, lane]` array
    lane       one user's column of a panel, so that a node's lanes are one SIMD vector
    frontier   the nodes of a panel that are not zero
    push, pull a hop that scatters from the frontier's rows, or gathers into every target
    side       "user" is `(x @ A) @ B` for each profile; "item" is `x @ (A @ B)`, built once
    bound      the `ratio` by which a CPU skips most of a last hop; see `kernels.cpu.bounded_hop`
    tie order  the items by falling popularity, then by index; of equal scores the earlier wins
"""

from graphrec_torch.engine.engine import Engine
from graphrec_torch.engine.jobs import Lists
from graphrec_torch.engine.plan import Plan
from graphrec_torch.engine.settings import Settings

__all__ = ["Engine", "Lists", "Plan", "Settings"]
