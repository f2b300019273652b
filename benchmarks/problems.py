"""The jobs to time, written in SciPy so that every peer can be given the same one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch
from timing import Stage
from torch import Tensor

from graphrec_torch import Algorithm, Diffusion, Graph, Recommender, Tripartite, load_dataset
from graphrec_torch.benchmark.agreement import TopK, disagreement
from graphrec_torch.data.synthetic import WORKLOADS, workload

Hop = Callable[[Any, int], Any]  # hop(x, n) is x times the walk's matrix n
METHODS: dict[str, tuple[Algorithm, int]] = {
    "W": (Diffusion(), 20),
    "W+aW2": (Diffusion(a=-0.75), 20),
    "tripartite": (Tripartite(2, 0.5), 50),
    "tripartite@10": (Tripartite(2, 0.5), 10),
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


class Problem:
    """A job such as "ratings-20m*0.3:W", and the right lists for the first `checked` of `users`."""

    def __init__(self, job: str, checked: int):
        self.data, _, self.method = job.partition(":")
        if self.method not in METHODS:
            raise ValueError(f"{job} must end in a colon and one of {', '.join(METHODS)}.")
        self.algorithm, self.k = METHODS[self.method]
        name, _, scale = self.data.partition("*")
        self.log = load_log(name, float(scale or 1))
        self.graph = Graph.from_log(self.log)
        self.edges = edge_sets(self.graph)
        self.walk = walk_of(self.algorithm, self.edges)
        self.users = np.random.default_rng(0).permutation(len(self.graph.users))
        self._checked = np.sort(self.users[:checked])
        self._reference = joined(ranking(self, torch.device("cpu"), extra=1)(self._checked)())

    def disagreement(self, asked: np.ndarray, lists: TopK) -> float:
        """How far the lists of `asked` are from this package's on the CPU."""
        _, theirs, ours = np.intersect1d(asked, self._checked, return_indices=True)
        return disagreement(lists.take(theirs), self._reference.take(ours))


def ranking(problem: Problem, device: torch.device, backend: str = "auto", extra: int = 0) -> Stage:
    """This package's engine: each block's items and scores, left on the device."""
    model = Recommender(problem.algorithm, device, backend=backend).fit(problem.graph).model

    def stage(users: np.ndarray) -> Callable[[], list[tuple[Tensor, Tensor]]]:
        positions = torch.from_numpy(users).to(device) if len(users) < len(problem.users) else None
        job = model.profiles(positions), problem.k + extra, model.seen(positions)
        return lambda: [(lists.items, lists.scores) for lists in model.engine.top_k(*job)]

    return stage


def joined(blocks: list[tuple[Tensor, Tensor]]) -> TopK:
    return TopK(*(torch.cat(parts).cpu().numpy() for parts in zip(*blocks, strict=True)))


def load_log(name: str, scale: float = 1.0) -> pd.DataFrame:
    if name == "check-ins":
        return _check_ins(scale)
    return workload(name, scale) if name in WORKLOADS else load_dataset(name).log


def _check_ins(scale: float) -> pd.DataFrame:
    """A synthetic log with about as many users, items and rows as Gowalla, and uneven degrees."""
    rng, users, items = np.random.default_rng(0), round(30_000 * scale), round(41_000 * scale)
    user = np.arange(users).repeat(8 + rng.lognormal(2.4, 1.1, users).astype(int))
    odds = rng.lognormal(0, 1, items)
    item = rng.choice(items, len(user), p=odds / odds.sum())
    return pd.DataFrame({"user_id": user, "item_id": item})


def edge_sets(graph: Graph) -> dict[str, sp.csr_matrix]:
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
