"""Another model's scores, in any form, as dense blocks of rows."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from graphrec_torch.errors import InputError
from graphrec_torch.evaluation.data import Matrix
from graphrec_torch.graph.edges import SciPyMatrix, TorchSparseTensor, entries
from graphrec_torch.graph.vocabulary import Vocabulary
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators.eval_mode import eval_mode

ScoreFunction: TypeAlias = Callable[[Tensor], Matrix]
ScoreSource: TypeAlias = ScoreFunction | Matrix | pd.DataFrame | tuple[Matrix, Matrix]


class Scores:
    """A score for each user and item, of any sign. An item that scores -inf is never listed.

    `source` is a dense or sparse users × items matrix, a DataFrame indexed by ids, a pair of user
    and item factors, or a function that stands for such a matrix: given a tensor of row numbers,
    it returns those rows.

    `users` and `items` are the ids of the rows and of the columns, in order. They may be left out
    where the training data is a matrix or a `Graph`, whose positions then hold, or where the ids
    are the row and column numbers themselves.

    >>> Scores(np.zeros((2, 3)), users=["ann", "bob"], items=[7, 8, 9])
    Scores(matrix, 2 users × 3 items)
    """

    def __init__(
        self,
        source: ScoreSource,
        *,
        users: Iterable[object] | None = None,
        items: Iterable[object] | None = None,
    ):
        self.by_position = not isinstance(source, pd.DataFrame)  # labels are always ids
        self.shape: tuple[int | None, int]
        if isinstance(source, tuple) and len(source) == 2:
            self.name, (self._rows, self.shape) = "factors", _of_factors(*source)
        elif isinstance(source, pd.DataFrame):
            self.name, self._rows, self.shape = "matrix", _of_frame(source), source.shape
            users = _labels(source.index) if users is None else users
            items = _labels(source.columns) if items is None else items
        elif isinstance(source, Matrix):
            self.name, (self._rows, self.shape) = "matrix", _of_matrix(source)
        elif callable(source) and not isinstance(source, type):
            self.name = getattr(source, "__name__", type(source).__name__.lower()).strip("<>")
            self._rows = _of_function(source)
            self.shape = None, self._rows(torch.zeros(2, dtype=torch.int64, device="cpu")).shape[1]
        else:
            raise InputError(
                "Scores takes a matrix, a DataFrame, a pair of factors or a function; "
                f"not a {type(source).__name__}."
            )
        self.ids: dict[str, Vocabulary] = {}
        for layer, ids, size in zip(("users", "items"), (users, items), self.shape, strict=True):
            if ids is not None:
                self.ids[layer] = Vocabulary.given(layer, ids)
                if size not in (None, len(self.ids[layer])):
                    raise InputError(
                        f"{self} does not fit the {len(self.ids[layer]):,} ids in {layer}=. "
                        "Its rows must be users, and its columns items."
                    )

    def rows(self, numbers: Tensor) -> Tensor:
        """Those rows, as float32 or float64. They may share memory with the source."""
        block = self._rows(numbers)
        if block.shape[1] != self.shape[1]:
            raise InputError(f"{self} gave {block.shape[1]:,} columns for another block of users.")
        return block

    def __repr__(self) -> str:
        users = "" if self.shape[0] is None else f"{self.shape[0]:,} users × "
        return f"Scores({self.name}, {users}{self.shape[1]:,} items)"


RowReader: TypeAlias = Callable[[Tensor], Tensor]


def _of_matrix(matrix: Matrix) -> tuple[RowReader, tuple[int, int]]:
    if not _is_sparse(matrix):
        dense = matrix if isinstance(matrix, Tensor) else np.asarray(matrix)
        return lambda numbers: _floats(dense[numbers.numpy()]), _shape(dense, "The score matrix")
    given = entries(matrix, "The score matrix")
    assert given.shape is not None
    values = torch.ones_like(given.indices[0]) if given.weights is None else given.weights
    coo = torch.sparse_coo_tensor(
        given.indices, _floats(values), given.shape, device=values.device, check_invariants=True
    ).coalesce()
    height, width = given.shape
    csr = Csr.from_sorted(coo.indices()[0], coo.indices()[1], coo.values(), height, width)

    def rows(numbers: Tensor) -> Tensor:
        part = csr.take(numbers.to(coo.device))
        block = part.weights().new_zeros(len(part), width)
        return block.index_put_((part.row_indices(), part.indices.long()), part.weights())

    return rows, (height, width)


def _of_frame(frame: pd.DataFrame) -> RowReader:
    if not all(map(pd.api.types.is_numeric_dtype, set(frame.dtypes))):
        raise InputError(
            "A DataFrame of scores has user ids as its index, item ids as its columns, and only "
            "numbers inside. A table of lists has the columns user_id and item_id."
        )
    dtype = np.float32 if (frame.dtypes == np.float32).all() else np.float64
    return lambda numbers: _floats(frame.iloc[numbers.numpy()].to_numpy(dtype, na_value=np.nan))


def _labels(index: pd.Index) -> pd.Index | None:
    """pandas numbers an axis that was given no labels, and those numbers need not be ids."""
    return None if index.equals(pd.RangeIndex(len(index))) else index


def _of_factors(of_users: Matrix, of_items: Matrix) -> tuple[RowReader, tuple[int, int]]:
    users, items = _floats(of_users), _floats(of_items)
    (height, rank), (width, other) = (_shape(side, "A factor matrix") for side in (users, items))
    if rank != other:
        raise InputError(
            f"Factors must be users × d and items × d, not {height} × {rank} and {width} × {other}."
        )
    items = items.to(users.device, torch.promote_types(users.dtype, items.dtype))
    return lambda numbers: users[numbers].to(items.dtype) @ items.T, (height, width)


def _of_function(function: ScoreFunction) -> RowReader:
    owner = getattr(function, "__self__", function)
    module = owner if isinstance(owner, nn.Module) else nn.Module()

    def rows(numbers: Tensor) -> Tensor:
        # NumPy takes a tensor of one number for a plain index, and drops the dimension.
        asked = numbers.repeat(2) if len(numbers) == 1 else numbers
        anchor = next(module.parameters(), next(module.buffers(), asked))
        with torch.no_grad(), eval_mode(module):
            block = _floats(function(asked.to(anchor.device)))
        if block.ndim != 2 or len(block) != len(asked):
            raise InputError(
                f"The scoring function was given {len(asked):,} users, and returned shape "
                f"{tuple(block.shape)}. It must return a row for each, with a column for each item."
            )
        return block[: len(numbers)]

    return rows


def _is_sparse(matrix: object) -> bool:
    if isinstance(matrix, Tensor):
        return matrix.layout != torch.strided
    return isinstance(matrix, SciPyMatrix | TorchSparseTensor)


def _shape(matrix: Tensor | np.ndarray, name: str) -> tuple[int, int]:
    if matrix.ndim != 2:
        raise InputError(f"{name} must have two dimensions, not shape {tuple(matrix.shape)}.")
    return matrix.shape[0], matrix.shape[1]


def _floats(values: Matrix) -> Tensor:
    """A dense tensor, in a type of float that keeps different values apart."""
    if _is_sparse(values):
        rows, (height, _) = _of_matrix(values)
        return rows(torch.arange(height, device="cpu"))
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        values = torch.from_numpy(np.require(values, requirements=["C", "W", "E"]))
    if not isinstance(values, Tensor) or values.is_complex():
        raise InputError(
            f"Scores must be real numbers in a tensor or an array, not a {type(values).__name__} "
            f"of {getattr(values, 'dtype', 'other things')}."
        )
    narrow = values.dtype.itemsize <= (4 if values.is_floating_point() else 2)
    return values.detach().to(torch.float32 if narrow else torch.float64)
