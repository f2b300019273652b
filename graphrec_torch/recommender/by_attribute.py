"""A score's parts, told apart by the attribute that each has passed through."""

import torch
from torch import Tensor

from graphrec_torch.operators import Operator, Sparse
from graphrec_torch.operators.arithmetic import Columns, SparseMatrix


class _OneAttributeEach(Columns):
    """Column 0 passes through no attribute, and each further one through just its own."""

    def __init__(self, has: Sparse, attributes: Tensor):
        super().__init__(torch.float64)
        self.has, self.open = has, attributes.new_zeros(has.shape[1], 1 + len(attributes))
        self.open[attributes, 1:] = torch.eye(len(attributes), device=has.device).to(self.open)

    def hop(self, x: Tensor, matrix: SparseMatrix) -> Tensor:
        moved = super().hop(x, matrix)
        return moved * self.open if matrix.edges is self.has.edges and not matrix.flipped else moved


@torch.no_grad()
def column_by_attribute(operator: Operator, has: Sparse, item: int) -> tuple[Tensor, Tensor]:
    """The item's attributes, and the operator's column for it as `[input, 1 + attribute]`.

    The first part is what passes through none of them.
    """
    attributes = has.rows().span(item, item + 1).indices.long()
    target = has.anchor.new_zeros(has.shape[0], 1 + len(attributes), dtype=torch.float64)
    target[item] = 1
    parts = operator.T.walk(target, _OneAttributeEach(has, attributes))
    parts[:, 1:] -= parts[:, :1]
    return attributes, parts.float()
