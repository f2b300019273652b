"""The jobs to time, written in SciPy so that every peer can be given the same one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphrec_torch import Algorithm, Diffusion, Graph, Tripartite, load_dataset
from graphrec_torch.data.synthetic import WORKLOADS, workload

Hop = Callable[[Any, int], Any]  # hop(x, n) is x times the walk's matrix n
METHODS: dict[str, tuple[Algorithm, int]] = {
    "W": (Diffusion(), 20),
    "W+aW2": (Diffusion(a=-0.75), 20),
    "tripartite": (Tripartite(2, 0.5), 50),
}


@dataclass(frozen=True)
class Walk:
    """`scores = front(profiles, hop) @ matrices[-1]`, less the items seen."""

    profiles: sp.csr_matrix
    seen: sp.csr_matrix
    matrices: list[sp.csr_matrix]
    front: Callable[[Any, Hop], Any]

    def scores(self, x: Any, hop: Hop) -> Any:
        return hop(self.front(x, hop), -1)

    def sparse_hop(self, x: sp.csr_matrix, n: int) -> sp.csr_matrix:
        return x @ self.matrices[n]


def edge_sets(name: str, scale: float = 1.0) -> dict[str, sp.csr_matrix]:
    log = workload(name, scale) if name in WORKLOADS else load_dataset(name).log
    graph = Graph.from_log(log)
    return {key: sp.csr_matrix(graph.to_scipy(key)) for key in graph.edge_sets if key != "rejected"}


def walk_of(algorithm: Algorithm, edges: dict[str, sp.csr_matrix]) -> Walk:
    clicks = edges["user_item"]
    back = clicks.T.tocsr()
    if isinstance(algorithm, Diffusion):
        a = algorithm.a

        def to_users(x: Any, hop: Hop) -> Any:
            users = hop(x, 0)
            return users + a * hop(hop(users, 1), 0) if a else users

        return Walk(clicks, clicks, [_normalized(back), _normalized(clicks)], to_users)

    assert isinstance(algorithm, Tripartite)
    assert algorithm.iterations == 2
    alpha, results = algorithm.alpha, edges["query_item"]
    to_queries = _normalized(edges["user_query"] @ sp.diags(_live(results)))
    to_users_again = _normalized(back @ sp.diags(_live(to_queries)))
    mass = (1 - alpha) * _live(to_users_again) + alpha
    # The second round's queries are scaled by 1 / (E_QV mass), and the first's by 1 / degree.
    rescale = sp.diags(_inverse(results @ mass) * (results @ np.ones_like(mass)))

    def two_rounds(x: Any, hop: Hop) -> Any:
        return alpha * x + (1 - alpha) * hop(hop(hop(x, -1), 0), 1)

    matrices = [to_users_again, to_queries, _normalized(results)]
    return Walk((to_queries @ rescale).tocsr(), clicks, matrices, two_rounds)


def _inverse(values: np.ndarray) -> np.ndarray:
    return np.divide(1, values, out=np.zeros_like(values), where=values > 0)


def _live(matrix: sp.csr_matrix) -> np.ndarray:
    return (matrix.sum(1).A1 > 0).astype(np.float32)


def _normalized(matrix: sp.csr_matrix) -> sp.csr_matrix:
    return (sp.diags(_inverse(matrix.sum(1).A1)) @ matrix).tocsr().sorted_indices()
