"""The leading eigenpairs of a symmetric operator whose spectrum lies in [0, 1]."""

import math

import torch
from torch import Tensor

from graphrec_torch.errors import InputError
from graphrec_torch.formula.columns import applied
from graphrec_torch.kernels.dense import matmul
from graphrec_torch.operators import Chebyshev, Identity, Operator

RESIDUAL = 1e-4  # the most that |P v - λ v| may be
GROWTH = 1e8  # how far a filter may lift eigenvalue 1 before float32 loses the smaller ones
ROUNDS = 40
FRESH = 8  # vectors that are random even where there is a start
DENSE = 1024  # up to this many nodes, a full decomposition is as quick


def eigenpairs(
    square: Operator, side: int, rank: int, start: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The first `rank` + 1 values and `rank` vectors of each diagonal block of `side` nodes.

    The values are `[block, rank + 1]`, in falling order, and the vectors `[node, rank]`. There may
    be up to `blocks_at_once(side)` blocks. A large block's vectors are followed by its spare ones,
    and all of those can be the `start` for a similar matrix.
    """
    if (width := working_width(side, rank)) < side:
        values, vectors = _iterate(square, rank, width, start)
        return values[None, : rank + 1], vectors
    blocks = square.shape[0] // side
    identities = torch.eye(side, dtype=torch.float64, device=square.device).repeat(blocks, 1)
    values, vectors = _falling_eigenpairs(applied(square, identities).view(-1, side, side))
    return values[:, : rank + 1], vectors.reshape(-1, side)[:, :rank]


def blocks_at_once(side: int) -> int:
    """Small blocks are decomposed together, in the memory that one of `DENSE` nodes takes."""
    return max(DENSE**2 // side**2, 1)


def working_width(side: int, rank: int) -> int:
    """How many vectors to work with. The spare ones widen the gap that convergence depends on."""
    width = rank + max(rank // 4, 32)
    return side if side <= max(DENSE, 3 * width) else width


def _iterate(
    square: Operator, rank: int, width: int, start: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Subspace iteration with Chebyshev filters (Zhou, Saad, Tiago and Chelikowsky 2006)."""
    seeded = torch.Generator().manual_seed(0)  # on the CPU, so that every device starts alike
    vectors = torch.randn(square.shape[0], width, generator=seeded, device="cpu").to(square.anchor)
    damping, done = square @ square, 0
    if start is not None and start.shape[1] == width:
        # New nodes and a few whole vectors stay random, to find what the old ones do not span.
        start = start[:, :-FRESH]
        vectors /= len(vectors) ** 0.5
        vectors[:, :-FRESH] = torch.where(start != 0, start, vectors[:, :-FRESH])
        last = vectors[:, -FRESH - 1 : -FRESH]
        damping = _filter(square, float((last * applied(square, last)).sum() / last.square().sum()))
    for _ in range(ROUNDS):
        vectors[:, done:] = applied(damping, vectors[:, done:])
        vectors = torch.linalg.qr(vectors).Q.contiguous()
        moved = applied(square, vectors)
        values, rotation = _falling_eigenpairs(matmul(vectors.T, moved).double())
        rotation = rotation.to(vectors.dtype)
        vectors = matmul(vectors, rotation)
        # The pair after the last must converge too, or a tie with it would go unseen.
        misses = matmul(moved, rotation[:, : rank + 1])
        misses -= vectors[:, : rank + 1] * values[: rank + 1].to(vectors.dtype)
        residuals = misses.square_().sum(0).sqrt()
        if (residual := float(residuals.max())) <= RESIDUAL:
            return values, vectors
        done = int((residuals <= RESIDUAL / 4).cumprod(0).sum())  # these need no more filtering
        del moved, misses
        # Ties may fill the spare vectors, so stay below the last eigenvalue that is wanted.
        damping = _filter(square, min(float(values[-1]), 0.99 * float(values[rank])))
    raise InputError(
        f"{rank} eigenvectors did not converge in {ROUNDS} rounds: the residual is {residual:.1e}, "
        f"above {RESIDUAL:.0e}. Try another rank, or a method without one, such as algo=rp3beta."
    )


def _filter(square: Operator, cut: float) -> Operator:
    """The polynomial that stays small on [0, cut] and grows fastest above."""
    cut = min(max(cut, 1e-4), 0.99)
    degree = int(math.log(GROWTH) / math.acosh(2 / cut - 1))
    centred = (2 / cut) * square - Identity(square.shape[0], square.anchor)
    return Chebyshev(centred, [0] * degree + [1])


def _falling_eigenpairs(symmetric: Tensor) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(symmetric)
    return values.flip(-1), vectors.flip(-1)
