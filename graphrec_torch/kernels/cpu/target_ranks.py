"""Where given items stand among all of a user's scores, counted while those are in the panel."""

import numpy as np

from graphrec_torch.kernels.cpu.code import Array, Code, Rows, Workspace
from graphrec_torch.kernels.cpu.compiling import kernel
from graphrec_torch.kernels.cpu.hops import STRETCH
from graphrec_torch.kernels.cpu.lanes import (
    LANES,
    add,
    at,
    half_ranks_ahead,
    lane_of,
    load,
    multiply,
    splat,
    store,
)
from graphrec_torch.kernels.cpu.walk import exclude, reached_items, walk


@kernel
def count_ranks(
    code: Code,
    space: Workspace,
    profiles: Rows,
    users: Array,
    scale: Array,
    excluded: Rows,
    targets: Rows,
    wanted: Array,
    halves: Array,
    ranks: Array,
) -> None:
    """As `average_ranks`. `wanted` and `halves` are `[target, lane]` scratch."""
    panel, (starts, columns, _) = space.panels[code.result], targets
    for first in range(0, len(users), LANES):
        together, most = users[first : first + LANES], 0
        walk(code, space, profiles, together, len(code.steps))
        exclude(code, space, excluded, together)
        reached = space.frontier[: reached_items(code, space)]
        for lane in range(len(together)):
            start, stop = starts[together[lane]], starts[together[lane] + 1]
            most = max(most, stop - start)
            for entry in range(start, stop):
                item = np.int64(code.item_positions[columns[entry]])
                wanted[entry - start, lane] = score = panel[item * LANES + lane] * scale[item]
                unreached = len(code.item_order) - len(reached)  # they score 0
                halves[entry - start, lane] = 1 + unreached * ((score < 0) + (score <= 0))
        for start in range(0, len(reached), STRETCH):
            count = min(STRETCH, len(reached) - start)
            for entry in range(count):
                item = np.int64(at(reached, start + entry))
                store(space.packed, entry, multiply(load(panel, item), splat(at(scale, item))))
                store(panel, item, splat(0.0))
            for target in range(most):
                own, ahead = load(wanted, target), splat(0.0)
                for entry in range(count):
                    ahead = add(ahead, half_ranks_ahead(load(space.packed, entry), own))
                for lane in range(LANES):
                    halves[target, lane] += lane_of(ahead, lane)
        for lane in range(len(together)):
            start, stop = starts[together[lane]], starts[together[lane] + 1]
            for entry in range(start, stop):
                ranks[entry] = halves[entry - start, lane] / 2
