"""Whether a finalist can be cut to each item's neighbours, which is quicker to serve."""

from graphrec_torch.algorithms import Algorithm, Neighbors
from graphrec_torch.errors import InputError
from graphrec_torch.tuning import costs
from graphrec_torch.tuning.validation import Validation

CLOSE = 0.02  # relative to the best; a finalist that is further behind is not tried
FEWEST_ITEMS = 1000  # with fewer, exact lists are as quick

Rows = list[tuple[Algorithm, float]]


def with_pruned(rows: Rows, validation: Validation) -> Rows:
    """The measured finalists, the best first, and the cut of the best one that pays to prune."""
    best, sign = rows[0][1], 1 if validation.metric.higher_is_better else -1
    if validation.hops.user_item.shape[1] < FEWEST_ITEMS:
        return rows
    for whole, value in rows:
        pruned = Neighbors(whole)
        if abs(value - best) > CLOSE * abs(best):
            break
        if costs.pays_to_prune(validation, pruned, whole):
            try:
                own = pruned, validation.measure(pruned)
            except InputError:  # its matrix does not fit the budget
                break
            return sorted([own, *rows], key=lambda row: -sign * row[1])  # of equals, the cut wins
    return rows
