"""The hop as a differentiable PyTorch operator, `torch.ops.graphrec.hop`.

`index` is what `index_of` makes of a matrix. Weights are always in row order. The kernels check no
bounds, so every call first checks shapes, dtypes and devices, which needs no wait for a device.
"""

import functools
import inspect
import logging
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphrec_torch.errors import InputError
from graphrec_torch.kernels.chunks import ChunkedCsr
from graphrec_torch.kernels.cpu.vector import pull_vector
from graphrec_torch.kernels.csr import Csr

_ARGUMENTS = "Tensor[] index, bool transposed, bool triton"
_FIELDS = len(ChunkedCsr._fields)
_GATHERED = 1 << 20  # numbers gathered at a time for the weights' gradient

torch.library.define("graphrec::hop", f"(Tensor x, Tensor? weights, {_ARGUMENTS}) -> Tensor")
torch.library.define("graphrec::edge_products", f"(Tensor x, Tensor y, {_ARGUMENTS}) -> Tensor")


def index_of(matrix: Csr) -> list[Tensor]:
    """The pattern by row, the pattern by column, and each of the latter's entries in the former."""
    transposed, entries = matrix.transposed()
    by_row, by_column = (ChunkedCsr.of(rows.indptr, rows.indices) for rows in (matrix, transposed))
    return [*by_row, *by_column, entries]


def pattern(index: list[Tensor], by_column: bool) -> ChunkedCsr:
    return ChunkedCsr(*index[_FIELDS * by_column : _FIELDS * (by_column + 1)])


def _sizes(index: list[Tensor], transposed: bool) -> tuple[int, int, int]:
    """A hop's numbers of sources, targets and edges."""
    if len(index) == 2 * _FIELDS + 1:
        device = index[0].device
        if all(
            part.dtype == torch.int32 and part.ndim == 1 and part.device == device
            and part.is_contiguous()
            for part in index
        ):  # fmt: skip
            out, back = pattern(index, transposed), pattern(index, not transposed)
            edges = index[-1].shape[0]
            same_edges = out.indices.shape[0] == back.indices.shape[0] == edges
            if same_edges and out.is_consistent() and back.is_consistent():
                return out.indptr.shape[0] - 1, back.indptr.shape[0] - 1, edges
    raise InputError("index must be the `edges.index` of a Sparse, unchanged.")


def _require(name: str, tensor: Tensor, shape: tuple[int, ...], x: Tensor, like: Tensor) -> None:
    """Refuse a tensor unless it is dense, with this shape, x's dtype and like's device."""
    if (
        tensor.shape != shape
        or tensor.dtype != x.dtype
        or tensor.device != like.device
        or tensor.layout != torch.strided
    ):
        raise InputError(
            f"{name} must be a dense {x.dtype} tensor of shape {shape} on {like.device}, not "
            f"{tensor.dtype} of shape {tuple(tensor.shape)} on {tensor.device}."
        )


def _check_input(x: Tensor, index: list[Tensor], transposed: bool) -> tuple[int, int]:
    """Returns the numbers of targets and edges."""
    sources, targets, edges = _sizes(index, transposed)
    if x.ndim != 2 or x.dtype not in (torch.float32, torch.float64):
        raise InputError(
            f"x must be a matrix of float32 or float64, not {x.dtype} of shape {tuple(x.shape)}."
        )
    _require("x", x, (sources, x.shape[1]), x, index[0])
    return targets, edges


@functools.cache
def triton_runs(device: torch.device) -> bool:
    """Try a real launch, since Triton needs a C compiler and a driver as well as its package."""
    try:
        from graphrec_torch.kernels.cuda.hops import LANES, pull

        one_edge = ChunkedCsr.without_hubs(
            indptr := torch.arange(2, device=device).int(), indptr[:1]
        )
        pull(one_edge, None, *torch.ones(2, 1, 1, LANES, device=device))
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
    out = _empty_hop(x, weights, index, transposed, triton)
    matrix = pattern(index, by_column=not transposed)
    if weights is not None:
        weights = weights.contiguous() if transposed else weights.index_select(0, index[-1])
    if not (x.numel() and len(matrix.indices)):
        return out.zero_()
    if x.shape[1] == 1 and not (x.is_cuda or triton):
        return pull_vector(matrix.indptr, matrix.indices, weights, x)
    x = x.contiguous()
    if (triton or x.is_cuda) and triton_runs(x.device):
        from graphrec_torch.kernels.cuda.hops import pull

        pull(matrix, weights, x, out, order=matrix.longest_first)
        return out
    del out
    weights = None if weights is None else weights.detach()  # else it keeps arrays for a backward
    sums = F.embedding_bag(
        matrix.indices, x.detach(), matrix.chunk_indptr, mode="sum", per_sample_weights=weights,
        include_last_offset=True,
    )  # fmt: skip
    return matrix.row_sums(sums)


def _edge_products(
    x: Tensor, y: Tensor, index: list[Tensor], transposed: bool, triton: bool
) -> Tensor:
    """For each edge, the dot product of x at its source and y at its target."""
    out = _empty_edge_products(x, y, index, transposed, triton)
    by_row, by_column = (y, x) if transposed else (x, y)
    by_row, by_column, columns = by_row.contiguous(), by_column.contiguous(), index[1]
    rows = torch.repeat_interleave(index[0].diff(), output_size=len(columns))
    step = max(1, _GATHERED * (64 if x.is_cuda else 1) // max(1, x.shape[1]))
    for first in range(0, len(out), step):
        part = slice(first, first + step)
        products = by_row.index_select(0, rows[part]).mul_(by_column.index_select(0, columns[part]))
        torch.sum(products, 1, out=out[part])
    return out


def _empty_hop(
    x: Tensor, weights: Tensor | None, index: list[Tensor], transposed: bool, triton: bool
) -> Tensor:
    targets, edges = _check_input(x, index, transposed)
    if weights is not None:
        _require("weights", weights, (edges,), x, x)
    return x.new_empty(targets, x.shape[1])


def _empty_edge_products(
    x: Tensor, y: Tensor, index: list[Tensor], transposed: bool, triton: bool
) -> Tensor:
    targets, edges = _check_input(x, index, transposed)
    _require("y", y, (targets, x.shape[1]), x, x)
    return x.new_empty(edges)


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


hop = _register("hop", _hop, _empty_hop, _hop_backward)
edge_products = _register(
    "edge_products", _edge_products, _empty_edge_products, _edge_products_backward
)
