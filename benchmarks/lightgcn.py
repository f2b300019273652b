"""One training step of LightGCN with edge dropout: on the operators, and on `torch.sparse.mm`.

python benchmarks/lightgcn.py [--dataset gowalla] [--device cuda] [--steps 20]
"""

import argparse
import statistics
import warnings
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphrec_torch import Graph, load_dataset
from graphrec_torch.benchmark.measuring import timed
from graphrec_torch.operators import Sparse

BATCH, DROPOUT, WARM_UP = 2048, 0.2, 3


class LightGCN(nn.Module):
    """He et al., SIGIR 2020. `keep` marks this step's edges, and the degrees follow it."""

    def __init__(self, graph: Graph, size: int = 64, layers: int = 3):
        super().__init__()
        clicks = Sparse(graph.user_item)
        self.hop = clicks.degree(-0.5) @ clicks @ clicks.T.degree(-0.5)  # users × items
        self.users = nn.Parameter(0.1 * torch.randn(len(graph.users), size))
        self.items = nn.Parameter(0.1 * torch.randn(len(graph.items), size))
        self.layers = layers

    def forward(self, keep: Tensor | None = None) -> tuple[Tensor, Tensor]:
        hop = self.hop if keep is None else self.hop.with_weights(keep)
        users, items = user_sum, item_sum = self.users, self.items
        for _ in range(self.layers):
            users, items = hop.matmul(items), hop.T.matmul(users)
            user_sum, item_sum = user_sum + users, item_sum + items
        return user_sum / (self.layers + 1), item_sum / (self.layers + 1)


class SymmetricProduct(torch.autograd.Function):
    """Autograd would transpose the matrix in each backward pass, which a symmetric one can skip."""

    @staticmethod
    def forward(ctx, matrix: Tensor, x: Tensor) -> Tensor:
        ctx.matrix = matrix
        return torch.sparse.mm(matrix, x)

    @staticmethod
    def backward(ctx, grad: Tensor) -> tuple[None, Tensor]:
        return None, torch.sparse.mm(ctx.matrix, grad.contiguous())


class TorchLightGCN(nn.Module):
    """The same on one adjacency matrix. It is sorted once, and a step leaves out dropped edges."""

    def __init__(
        self,
        graph: Graph,
        layout: torch.layout,
        product: Callable[[Tensor, Tensor], Tensor] = torch.sparse.mm,
        size: int = 64,
        layers: int = 3,
    ):
        super().__init__()
        self.sizes = [len(graph.users), len(graph.items)]
        self.layout, self.product, self.layers = layout, product, layers
        self.nodes = nn.Parameter(0.1 * torch.randn(sum(self.sizes), size))
        users, items = graph.to_edge_index()
        items = items + self.sizes[0]
        rows, order = torch.cat([users, items]).sort(stable=True)
        self.register_buffer("rows", rows)
        self.register_buffer("columns", torch.cat([items, users])[order])
        self.register_buffer("edges", order % len(users))

    def forward(self, keep: Tensor) -> tuple[Tensor, Tensor]:
        matrix = self.adjacency(keep)
        nodes = total = self.nodes
        for _ in range(self.layers):
            nodes = self.product(matrix, nodes)
            total = total + nodes
        return (total / (self.layers + 1)).split(self.sizes)

    def adjacency(self, keep: Tensor) -> Tensor:
        kept, count = keep.index_select(0, self.edges).nonzero()[:, 0], len(self.nodes)
        rows, columns = self.rows.index_select(0, kept), self.columns.index_select(0, kept)
        degrees = torch.bincount(rows, minlength=count)
        scale = degrees.to(self.nodes.dtype).rsqrt()
        values = scale.index_select(0, rows) * scale.index_select(0, columns)
        options = {"size": (count, count), "check_invariants": False}
        if self.layout == torch.sparse_coo:
            indices = torch.stack([rows, columns])
            return torch.sparse_coo_tensor(indices, values, is_coalesced=True, **options)
        indptr = F.pad(degrees.cumsum(0), (1, 0))
        return torch.sparse_csr_tensor(indptr.int(), columns.int(), values, **options)


# torch.compile cannot trace sparse tensors, so the models on torch.sparse.mm run eagerly.
MODELS: dict[str, Callable[[Graph], nn.Module]] = {
    "operators, compiled": lambda graph: torch.compile(LightGCN(graph), fullgraph=True),
    "operators": LightGCN,
    "torch.sparse.mm, COO": lambda graph: TorchLightGCN(graph, torch.sparse_coo),
    "torch.sparse.mm, CSR": lambda graph: TorchLightGCN(graph, torch.sparse_csr),
    "torch.sparse.mm, CSR, own backward": lambda graph: TorchLightGCN(
        graph, torch.sparse_csr, SymmetricProduct.apply
    ),
}


def training_step(model: nn.Module, graph: Graph) -> Callable[[], None]:
    """Drop edges, propagate, and take one Adam step on the BPR loss of a batch."""
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-3, fused=True)
    edges, device = graph.to_edge_index(), graph.device

    def step() -> None:
        user, liked = edges[:, torch.randint(edges.shape[1], (BATCH,), device=device)]
        other = torch.randint(len(graph.items), (BATCH,), device=device)
        users, items = model(torch.rand(edges.shape[1], device=device) >= DROPOUT)
        margins = (users[user] * (items[liked] - items[other])).sum(1)
        optimizer.zero_grad()
        F.softplus(-margins).mean().backward()
        optimizer.step()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="gowalla")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=20)
    given = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse CSR tensor support")
    torch.manual_seed(0)
    graph = Graph.from_log(load_dataset(given.dataset).log).to(given.device)
    steps = {
        name: training_step(make(graph).to(graph.device), graph) for name, make in MODELS.items()
    }
    # In turns, so that a busy moment slows them all.
    turns = [
        [timed(step, 1, graph.device)[0] for step in steps.values()]
        for _ in range(WARM_UP + given.steps)
    ]
    medians = [statistics.median(seconds) for seconds in zip(*turns[WARM_UP:], strict=True)]
    print(f"{graph}; {torch.get_num_threads()} threads; the median of {given.steps} steps")
    for name, seconds in zip(steps, medians, strict=True):
        print(f"{name:36}{1000 * seconds:9.1f} ms{seconds / medians[0]:7.2f}×")


if __name__ == "__main__":
    main()
