"""Dense products that keep float32's precision."""

import torch
from torch import Tensor


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`, never in TF32 or bfloat16.

    The setting that allows those is the whole process's, so it is avoided instead of changed.
    """
    if left.dtype == torch.float32 and _may_round(left.is_cuda):
        return (left.double() @ right.double()).float()
    return left @ right


def _may_round(on_gpu: bool) -> bool:
    backend = torch.backends.cuda if on_gpu else torch.backends.mkldnn
    return backend.matmul.fp32_precision not in ("none", "ieee")


# As `torch.compiler.assume_constant_result` does, without the second it takes to import.
_may_round._dynamo_marked_constant = True  # type: ignore[attr-defined]
