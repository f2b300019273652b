"""The hop as a differentiable PyTorch operator, `torch.ops.graphrec.hop`.

`index` is five int32 tensors: the matrix's starts and columns by row, its starts and rows by
column, and for each entry by column its place by row. Weights are always in row order.
"""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.kernels.bags import Bags
from graphrec_torch.kernels.cpu_vector import pull_vector

_ARGUMENTS = "Tensor[] index, bool transposed, bool triton"
_CHUNK = 1 << 20  # numbers gathered at a time for the weights' gradient

torch.library.define("graphrec::hop", f"(Tensor x, Tensor? weights, {_ARGUMENTS}) -> Tensor")
torch.library.define("graphrec::edge_products", f"(Tensor x, Tensor y, {_ARGUMENTS}) -> Tensor")


@functools.cache
def triton_runs(device: torch.device) -> bool:
    """Try a real launch, since Triton needs a C compiler and a driver as well as its package."""
    try:
        from graphrec_torch.kernels.triton_hops import pull_columns

        starts = torch.arange(2, dtype=torch.int32, device=device)
        pull_columns(starts, starts[:1], None, torch.ones(1, 1, device=device))
    except torch.OutOfMemoryError:
        raise
    except Exception as error:
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        logging.getLogger(__name__).warning(
            "Triton cannot run on %s (%s); using PyTorch's own products.", device, cause
        )
        return False
    return True


def _hop(
    x: Tensor, weights: Tensor | None, index: list[Tensor], transposed: bool, triton: bool
) -> Tensor:
    """`matrix.T @ x` for x of `[node, column]`, or `matrix @ x` if transposed."""
    starts, sources = index[:2] if transposed else index[2:4]
    if weights is not None:
        weights = weights.contiguous() if transposed else weights.index_select(0, index[4])
    if not (x.numel() and len(sources)):
        return x.new_zeros(len(starts) - 1, x.shape[1])
    if x.shape[1] == 1 and x.is_cpu and not triton:
        return pull_vector(starts, sources, weights, x)
    x, bags = x.contiguous(), Bags.of(starts, x.dtype)
    if (triton or x.is_cuda) and triton_runs(x.device):
        from graphrec_torch.kernels.triton_hops import pull_columns

        return bags.joined(pull_columns(bags.starts, sources, weights, x))
    weights = None if weights is None else weights.detach()  # else it keeps arrays for a backward
    sums = F.embedding_bag(
        sources, x.detach(), bags.starts, mode="sum", per_sample_weights=weights,
        include_last_offset=True,
    )  # fmt: skip
    return bags.joined(sums)


def _edge_products(
    x: Tensor, y: Tensor, index: list[Tensor], transposed: bool, triton: bool
) -> Tensor:
    """For each edge, the dot product of x at its source and y at its target."""
    by_row, by_column = (y, x) if transposed else (x, y)
    by_row, by_column, columns = by_row.contiguous(), by_column.contiguous(), index[1]
    rows = torch.repeat_interleave(index[0].diff(), output_size=len(columns))
    out = x.new_empty(len(columns))
    step = max(1, _CHUNK * (64 if x.is_cuda else 1) // max(1, x.shape[1]))
    for first in range(0, len(out), step):
        part = slice(first, first + step)
        products = by_row.index_select(0, rows[part]).mul_(by_column.index_select(0, columns[part]))
        torch.sum(products, 1, out=out[part])
    return out


def _hop_shape(
    x: Tensor, weights: Tensor | None, index: list[Tensor], transposed: bool, triton: bool
) -> Tensor:
    return x.new_empty(index[0 if transposed else 2].shape[0] - 1, x.shape[1])


def _edge_products_shape(
    x: Tensor, y: Tensor, index: list[Tensor], transposed: bool, triton: bool
) -> Tensor:
    return x.new_empty(index[1].shape[0])


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    first, second, index, ctx.transposed, ctx.triton = inputs
    ctx.save_for_backward(None if second is None else first, second, *index)


def _hop_backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    x, weights, *index = ctx.saved_tensors
    to_x = to_weights = None
    if ctx.needs_input_grad[0]:
        to_x = hop(grad, weights, index, not ctx.transposed, ctx.triton)
    if ctx.needs_input_grad[1]:
        to_weights = edge_products(x, grad, index, ctx.transposed, ctx.triton)
    return to_x, to_weights, [None] * len(index), None, None


def _edge_products_backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
    x, y, *index = ctx.saved_tensors
    to_x = to_y = None
    if ctx.needs_input_grad[0]:
        to_x = hop(y, grad, index, not ctx.transposed, ctx.triton)
    if ctx.needs_input_grad[1]:
        to_y = hop(x, grad, index, ctx.transposed, ctx.triton)
    return to_x, to_y, [None] * len(index), None, None


def _register(name: str, run: Any, shape: Any, backward: Any) -> Callable[..., Tensor]:
    """Register an operation that is linear in each of its first two arguments."""
    # `custom_op` would be shorter, but its first call imports the compiler, which takes a second.
    torch.library.impl(f"graphrec::{name}", "default", run)
    torch.library.register_fake(f"graphrec::{name}", shape)
    torch.library.register_autograd(f"graphrec::{name}", backward, setup_context=_save)
    registered = getattr(torch.ops.graphrec, name).default

    class Eager(torch.autograd.Function):
        """What torch.library cannot register: forward mode, and torch.func's transforms."""

        @staticmethod
        def forward(*inputs: Any) -> Tensor:
            return registered(*inputs)

        @staticmethod
        def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
            _save(ctx, inputs, output)
            ctx.save_for_forward(*inputs[:2], *inputs[2])

        @staticmethod
        def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
            return *backward(ctx, *grads)[:2], None, None, None

        @staticmethod
        def jvp(ctx: Any, *tangents: Any) -> Tensor:
            first, second, *index = ctx.saved_tensors
            rest = index, ctx.transposed, ctx.triton
            moved = call(tangents[0], second, *rest)
            return moved if second is None else moved + call(first, tangents[1], *rest)

        @staticmethod
        def vmap(info: Any, axes: Any, first: Any, second: Any, *rest: Any) -> tuple[Tensor, int]:
            if name == "hop" and axes[1] is None:  # a batch of inputs is just more columns
                x = first.movedim(axes[0], 1)
                return call(x.flatten(1), second, *rest).unflatten(1, x.shape[1:]), 1
            firsts, seconds = (
                [tensor] * info.batch_size if axis is None else tensor.unbind(axis)
                for tensor, axis in zip((first, second), axes, strict=False)
            )
            return torch.stack(
                [call(*pair, *rest) for pair in zip(firsts, seconds, strict=True)]
            ), 0

    Eager.forward.__signature__ = inspect.signature(Eager.forward)  # type: ignore[attr-defined]  # apply asks each time

    def call(*inputs: Any) -> Tensor:
        return registered(*inputs) if torch.compiler.is_compiling() else Eager.apply(*inputs)

    return call


hop = _register("hop", _hop, _hop_shape, _hop_backward)
edge_products = _register(
    "edge_products", _edge_products, _edge_products_shape, _edge_products_backward
)
