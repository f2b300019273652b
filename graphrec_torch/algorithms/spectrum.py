"""The leading eigenvectors of P = AᵀA, where A = Du^-½ R Di^-½. Its spectrum lies in [0, 1]."""

import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from graphrec_torch.algorithms.hops import Hops
from graphrec_torch.engine.memory import format_size
from graphrec_torch.errors import InputError
from graphrec_torch.kernels.dense import matmul
from graphrec_torch.operators import Chebyshev, Identity, LowRank, Operator
from graphrec_torch.operators.arithmetic import Columns

RESIDUAL = 1e-4  # the most that |P v - λ v| may be
TIED = 2e-6  # eigenvalues this close are equal, as far as float32 can tell
GROWTH = 1e8  # how far a filter may lift eigenvalue 1 before float32 loses the smaller ones
ROUNDS = 40
DENSE = 1024  # up to this many nodes, a full decomposition is as quick


class Spectrum(NamedTuple):
    """The largest eigenvalues in falling order, and the eigenvectors of all but the last."""

    values: Tensor
    vectors: Tensor

    def leading(self, rank: int) -> Tensor:
        """The first `rank` vectors, less those that tie with the next.

        Which of the tied vectors come first is arbitrary, and a part of them would carry scores
        between unconnected parts of the graph. Eigenvalue zero is left out in the same way.
        """
        rank = min(rank, self.vectors.shape[1])
        return self.vectors[:, : int((self.values[:rank] > self.values[rank] + TIED).sum())]


class FixedColumns(Columns):
    """For many panels on one graph: works out each diagonal only once."""

    def __init__(self, dtype: torch.dtype):
        super().__init__(dtype)
        self.factor = functools.cache(self.factor)  # type: ignore[method-assign]


def low_pass(hops: Hops, rank: int) -> Operator:
    """V Vᵀ, the projection on the `rank` leading eigenvectors."""
    vectors = spectrum(hops, rank).leading(rank).contiguous()
    return LowRank(vectors, vectors) if vectors.numel() else Identity(len(vectors), hops.like, 0)


def spectrum(hops: Hops, rank: int) -> Spectrum:
    """At least `rank` eigenpairs, or all that there are. The largest so far is kept in `hops`."""
    rank = min(rank, *hops.user_item.shape)
    if Spectrum not in hops.memo or hops.memo[Spectrum].vectors.shape[1] < rank:
        needed, budget = memory_needed(hops, rank), hops.settings.budget(hops.like.device)
        if needed > budget:
            raise InputError(
                f"{rank} eigenvectors need {format_size(needed)} of working memory, and the budget "
                f"is {format_size(budget)}. Set a smaller rank, or allow more with memory=."
            )
        with torch.no_grad(), torch.autocast(hops.like.device.type, enabled=False):
            hops.memo[Spectrum] = _decompose(hops, rank)
    return hops.memo[Spectrum]


def memory_needed(hops: Hops, rank: int) -> int:
    """The bytes in use while `rank` eigenvectors are being found."""
    shape = hops.user_item.shape
    side = min(shape)
    rank, width = min(rank, side), _width(side, rank)
    number = 8 if width == side else hops.like.element_size()
    return number * (5 * side * width + 2 * shape[1] * rank + 256 * max(shape)) if rank else 0


def _width(side: int, rank: int) -> int:
    """How many vectors to work with. The spare ones widen the gap that convergence depends on."""
    width = rank + max(rank // 4, 32)
    return side if side <= max(DENSE, 3 * width) else width


def _decompose(hops: Hops, rank: int) -> Spectrum:
    clicks, like = hops.user_item, hops.like
    users, items = clicks.shape
    if not rank:
        return Spectrum(like.new_zeros(1), like.new_zeros(items, 0))
    half = clicks.degree(-0.5) @ clicks @ clicks.T.degree(-0.5)
    # AAᵀ has the same eigenvalues, so work on the side with fewer nodes.
    square = half @ half.T if users <= items else half.T @ half
    side = square.shape[0]
    if (width := _width(side, rank)) == side:
        everything = torch.eye(side, dtype=torch.float64, device=like.device)
        values, vectors = _falling_eigenpairs(_applied(square, everything))
    else:
        values, vectors = _iterate(square, rank, width)
    values = torch.cat([values.clamp(min=0), values.new_zeros(1)])[: rank + 1]
    vectors = _applied(half if users <= items else square, vectors[:, :rank])
    return Spectrum(values, torch.nn.functional.normalize(vectors, dim=0).to(like.dtype))


def _iterate(square: Operator, rank: int, width: int) -> tuple[Tensor, Tensor]:
    """Subspace iteration with Chebyshev filters (Zhou, Saad, Tiago and Chelikowsky 2006)."""
    seeded = torch.Generator().manual_seed(0)  # on the CPU, so that every device starts alike
    vectors = torch.randn(square.shape[0], width, generator=seeded, device="cpu").to(square.anchor)
    damping = square @ square
    for _ in range(ROUNDS):
        vectors = torch.linalg.qr(_applied(damping, vectors)).Q.contiguous()
        moved = _applied(square, vectors)
        values, rotation = _falling_eigenpairs(matmul(vectors.T, moved).double())
        rotation = rotation.to(vectors.dtype)
        vectors = matmul(vectors, rotation)
        misses = matmul(moved, rotation[:, :rank])
        misses -= vectors[:, :rank] * values[:rank].to(vectors.dtype)
        if (residual := float(misses.square_().sum(0).max()) ** 0.5) <= RESIDUAL:
            return values, vectors
        del moved, misses
        # Ties may fill the spare vectors, so stay below the last eigenvalue that is wanted.
        damping = _filter(square, max(min(float(values[-1]), 0.99 * float(values[rank])), 1e-4))
    raise InputError(
        f"{rank} eigenvectors did not converge in {ROUNDS} rounds: the residual is {residual:.1e}, "
        f"above {RESIDUAL:.0e}. Try another rank, or a method without one, such as algo=rp3beta."
    )


def _filter(square: Operator, cut: float) -> Operator:
    """The polynomial that stays small on [0, cut] and grows fastest above."""
    degree = int(math.log(GROWTH) / math.acosh(2 / cut - 1))
    centred = (2 / cut) * square - Identity(square.shape[0], square.anchor)
    return Chebyshev(centred, [0] * degree + [1])


def _falling_eigenpairs(symmetric: Tensor) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(symmetric)
    return values.flip(0), vectors.flip(1)


def _applied(operator: Operator, columns: Tensor) -> Tensor:
    """The operator on each column, in panels that stay in the cache."""
    arithmetic, panel = FixedColumns(columns.dtype), 256 if columns.is_cuda else 32
    out = columns.new_empty(operator.shape[1], columns.shape[1])
    for source, target in zip(columns.split(panel, 1), out.split(panel, 1), strict=True):
        target.copy_(operator.walk(source.contiguous(), arithmetic))
    return out
