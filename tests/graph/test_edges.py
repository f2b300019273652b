import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st

from graphrec_torch.errors import InputError
from graphrec_torch.graph.edges import LIMIT, as_edges

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .* tensor support is in beta")

DENSE = torch.tensor([[0, 2, 0, 0, 0, 0], [0, 0, 0, 0, 0, 0], [3, 0, 0.5, 1, 0, 0], [0] * 6])


class TorchSparseLike:
    def __init__(self, dense):
        self.matrix = dense.to_sparse()

    def coo(self):
        return *self.matrix.indices(), self.matrix.values()

    def sparse_sizes(self):
        return tuple(self.matrix.shape)


def coo(indices, values, shape=(2, 2), **options):
    return torch.sparse_coo_tensor(indices, values, shape, check_invariants=False, **options)


def csr(offsets, columns):
    values = torch.ones(len(columns))
    return torch.sparse_csr_tensor(offsets, columns, values, (2, 2), check_invariants=False)


FORMS = {
    "dense": lambda dense: dense,
    "numpy": lambda dense: dense.numpy(),
    "coo": lambda dense: dense.to_sparse(),
    "transposed coo": lambda dense: dense.T.to_sparse().T,
    "csr": lambda dense: dense.to_sparse_csr(),
    "csc": lambda dense: dense.to_sparse_csc(),
    "bsr": lambda dense: dense.to_sparse_bsr((2, 3)),
    "bsc": lambda dense: dense.to_sparse_bsc((2, 3)),
    "torch_sparse": TorchSparseLike,
    "scipy matrix": lambda dense: sp.csr_matrix(dense.numpy()),
    "scipy bsr": lambda dense: sp.bsr_array(dense.numpy(), blocksize=(2, 3)),
    **{
        f"scipy {name}": lambda dense, name=name: sp.coo_array(dense.numpy()).asformat(name)
        for name in ("coo", "csr", "csc", "lil", "dok", "dia")
    },
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dense", [DENSE, DENSE.double(), DENSE * 0], ids=["32", "64", "empty"])
def test_every_form_gives_the_same_coalesced_tensor(form, dense):
    edges = as_edges(FORMS[form](dense))
    assert torch.equal(edges.indices(), dense.nonzero().T)
    torch.testing.assert_close(edges.to_dense(), dense)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4), st.integers(0, 3))))
def test_repeats_add_up_and_zeros_are_no_edges(triples):
    expected = torch.zeros(4, 5)
    for row, column, weight in triples:
        expected[row, column] += weight
    table = torch.tensor(triples, dtype=torch.int64).reshape(-1, 3).T
    for matrix in (table[:2], table[2]), coo(table[:2], table[2], (4, 5)):
        edges = as_edges(matrix, (4, 5))
        assert torch.equal(edges.indices(), expected.nonzero().T)
        assert torch.equal(edges.to_dense(), expected)


def test_a_repeat_in_a_bare_edge_index_weighs_one():
    assert as_edges([[1, 0, 1], [2, 0, 2]]).to_dense().tolist() == [[1, 0, 0], [0, 0, 1]]


def test_a_false_claim_to_be_coalesced_is_not_believed():
    edges = as_edges(coo([[1, 0, 1], [1, 0, 1]], [1.0, 2.0, 3.0], is_coalesced=True))
    assert edges.values().tolist() == [2, 4]


def test_strided_views_are_made_contiguous():
    indices, weights = torch.tensor([[0, 1], [1, 0]]).T, torch.arange(1.0, 5.0)[::2]
    for matrix in (indices, weights), coo(indices, weights, is_coalesced=True):
        edges = as_edges(matrix)
        assert edges.indices().is_contiguous() and edges.values().is_contiguous()
        assert edges.to_dense().tolist() == [[0, 1], [3, 0]]


def test_changing_the_scipy_matrix_afterwards_changes_nothing():
    matrix = sp.csr_array(np.eye(2, dtype=np.float32))
    edges = as_edges(matrix)
    matrix.data[:], matrix.indices[:] = 9, 9
    assert torch.equal(edges.to_dense(), torch.eye(2))


@pytest.mark.parametrize("form", ["edge_index", "pair", "coo", "csr", "torch_sparse"])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_changing_the_callers_tensors_afterwards_changes_nothing(form, requires_grad):
    indices = torch.tensor([[0, 1], [0, 1]])
    weights = torch.ones(2, requires_grad=requires_grad)
    sparse = coo(indices, weights, is_coalesced=True)
    other_package = TorchSparseLike(torch.eye(2))
    other_package.matrix = sparse
    offsets = torch.arange(3)
    edges = as_edges(
        {
            "edge_index": indices,
            "pair": (indices, weights),
            "coo": sparse,
            "csr": torch.sparse_csr_tensor(offsets, indices[1], weights, check_invariants=False),
            "torch_sparse": other_package,
        }[form]
    )
    indices[1] += 10**6
    weights.detach().fill_(9)
    assert edges.indices().tolist() == [[0, 1], [0, 1]]
    assert edges.values().tolist() == [1, 1]


@pytest.mark.parametrize("form", ["dense", "coo", "transposed coo", "csr", "csc", "torch_sparse"])
def test_gradients_reach_a_matrix(form):
    dense = DENSE.clone().requires_grad_()
    as_edges(FORMS[form](dense)).values().square().sum().backward()
    assert torch.equal(dense.grad.to_dense(), 2 * DENSE)


def test_gradients_reach_each_of_the_repeated_weights():
    weights = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    as_edges(([[1, 0, 1], [1, 0, 1]], weights)).values().square().sum().backward()
    assert weights.grad.tolist() == [8, 4, 8]


def damaged_scipy():
    matrix = sp.csr_array(np.eye(2))
    matrix.indptr[1] = 7
    return matrix


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: coo([[0], [2]], [1.0]), "column 2, outside its 2 columns"),
        (lambda: coo([[2], [0]], [1.0], is_coalesced=True), "row 2, outside its 2 rows"),
        (lambda: coo([[-1], [0]], [1.0]), "row -1"),
        (lambda: [[0, -3], [0, 0]], "row -3"),
        (lambda: csr([0, 1, 2], [0, 5]), "column 5"),
        (lambda: csr([0, 3, 2], [0, 1]), "offsets"),
        (lambda: csr([0, 1, 9], [0, 1]), "offsets"),
        (lambda: csr([0, 1, 1, 2], [0, 1]), "row 2"),
        (damaged_scipy, "offsets"),
        (lambda: coo([[0, 0], [0, 0]], [-1.0, 2.0]), "weight -1"),
        (lambda: coo([[0], [0]], [float("nan")]), "weight nan"),
        (lambda: ([[0], [0]], [float("inf")]), "weight inf"),
        (lambda: ([[0, 0], [0, 0]], torch.tensor([3e38, 3e38])), "too large"),
        (lambda: ([[0], [0]], [1.0, 2.0]), "one real weight for each"),
        (lambda: torch.zeros(3, 2, dtype=torch.int64), r"shape \(2, edges\)"),
        (lambda: torch.ones(2, 2, 2).to_sparse(), "two dimensions"),
        (lambda: torch.ones(2, 2).to_sparse(1), "dense dimensions"),
        (lambda: pd.DataFrame({"user_id": [1, 2], "item_id": [3, 4]}), "from_log"),
        (lambda: "clicks.csv", "must be a sparse matrix"),
        (lambda: [[0], [LIMIT]], "too many"),
    ],
)
def test_a_bad_matrix_is_refused(make, message):
    matrix = make()
    with pytest.raises(InputError, match=message):
        as_edges(matrix)


def test_the_largest_indices_survive_sorting():
    last = LIMIT - 2
    assert as_edges([[last, 0], [last, last]]).indices().tolist() == [[0, last], [last, last]]
