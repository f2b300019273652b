"""The planner's exact savings. None may change a bit of any list."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from graphrec_torch import GFCF, Blend, ChebyCF, Diffusion, Graph, Recommender, Tripartite, UserCF
from graphrec_torch.data.synthetic import workload
from graphrec_torch.engine import Engine, Settings, planner, repeats
from graphrec_torch.engine.jobs import Job
from graphrec_torch.engine.runners.protocol import Schedule
from graphrec_torch.kernels.csr import Csr
from graphrec_torch.operators import Diagonal, LowRank, Operator, Sparse
from tests.cases import assert_scores


def graph_with_hubs(seed, weighted):
    """Three items have more users than one chunk holds, and many items tie."""
    rng = np.random.default_rng(seed)

    def edges(*shape, density):
        odds = np.full(shape[1], density)
        odds[:3] = 0.9
        weights = rng.integers(1, 4, shape) if weighted else 1
        found = (rng.random(shape) < odds) * weights
        found[:, -20:] = found[:, -21:-20]
        return torch.tensor(found, dtype=torch.float32)

    return Graph(*(edges(*shape, density=0.01) for shape in [(700, 200), (700, 300), (300, 200)]))


def allow_lists(rng, items):
    factors = torch.tensor(rng.integers(0, 4, items) ** 3, dtype=torch.float32)
    return None, factors > 1, factors, torch.arange(items) < 2


def assert_equal_lists(ours, theirs):
    assert torch.equal(ours[0], theirs[0]) and torch.equal(ours[1], theirs[1])


SPARSE = [Diffusion(), Diffusion(-0.8, -0.9), Tripartite(), Blend(), UserCF(), ChebyCF(3, rank=0)]


@given(
    st.sampled_from(SPARSE), st.integers(0, 99), st.booleans(), st.sampled_from([1, 7, 200]),
    st.sampled_from([0.01, 3, 100, 1e6]),
)  # fmt: skip
def test_a_bounded_hop_gives_the_same_bits(algorithm, seed, weighted, k, ratio):
    model = Recommender(algorithm, "cpu").fit(graph_with_hubs(seed, weighted)).model
    if not isinstance(model.engine.program.last_matrix(), Sparse):
        return
    users = torch.arange(-1, 70)
    for allowed in allow_lists(np.random.default_rng(seed), 200):
        job = model.profiles(users), model.seen(users), allowed, k
        bounded = model.engine.runner.top_k(*job, Schedule(bound=ratio))
        assert_equal_lists(bounded, model.engine.runner.top_k(*job, Schedule()))


@given(st.integers(0, 99), st.sampled_from([0.1, 10, 1e3]))
def test_a_bounded_hop_allows_for_every_sign(seed, ratio):
    rng, clicks = np.random.default_rng(seed), Sparse(graph_with_hubs(seed, True).user_item)

    def signed(size):
        return Diagonal(torch.tensor(rng.normal(size=size) ** 3, dtype=torch.float32))

    operator = (clicks.T @ signed(700) @ clicks + signed(200)) @ signed(200)
    runner, rows = Engine(operator, clicks.counts(True)).runner, clicks.rows().span(0, 50)
    job = rows, Csr.empty(50, 200, "cpu"), None, 5
    assert_equal_lists(runner.top_k(*job, Schedule(bound=ratio)), runner.top_k(*job, Schedule()))


def test_the_planner_bounds_where_that_pays(monkeypatch):
    monkeypatch.setattr(planner, "BOUNDED_COST", 0)
    searches = Recommender("tripartite", "cpu").fit(workload("search-full", 0.02))
    assert "the last hop is bounded" in str(searches.recommendations().plan())
    dense = Recommender(device="cpu", side="user").fit(graph_with_hubs(0, False))
    assert dense.recommendations(k=100).plan().bound is None
    clicks = Sparse(graph_with_hubs(0, False).user_item)
    negative = Engine(
        clicks.T @ clicks.with_weights(-torch.ones(clicks.edges.count)), torch.ones(200)
    )
    assert negative.plan(clicks.rows(), 1).bound is None


@pytest.mark.parametrize(
    "algorithm", [GFCF(8), ChebyCF(3, rank=8), Blend([GFCF(4, 9), "rp3beta"], [1, 2])], ids=str
)
def test_a_bounded_product_gives_the_same_bits(algorithm):
    model = Recommender(algorithm, "cpu").fit(graph_with_hubs(0, False)).model
    runner, users = model.engine.runner, torch.arange(-1, 70)
    assert runner.last_step.norms is not None
    jobs = [
        (model.profiles(users), model.seen(users), allowed, k, Schedule())
        for allowed in allow_lists(np.random.default_rng(0), 200)
        for k in (1, 9, 200)
    ]
    bounded, runner.last_step.norms = [runner.top_k(*job) for job in jobs], None
    for job, lists in zip(jobs, bounded, strict=True):
        assert_equal_lists(lists, runner.top_k(*job))


@pytest.mark.parametrize("size", [1e-25, 1, 1e15])
def test_a_bounded_product_holds_at_any_size(size):
    generator = torch.Generator().manual_seed(0)
    left, right = (torch.randn(count, 4, generator=generator) for count in (30, 99))
    engine = Engine(LowRank(left * size, right), torch.ones(99))
    [(_, _, scores)] = engine.top_k(Csr.one_hot(torch.arange(30), 30), 3)
    assert_scores(scores / size, (left @ right.T).topk(3).values.numpy())


@pytest.mark.parametrize("k", [1, 8, 9, 512, 513, 900])
def test_lists_of_any_length_are_in_order(k):
    values = torch.randint(1, 50, (2, 900), generator=torch.Generator().manual_seed(0)).float()
    engine = Engine(Sparse(values), torch.zeros(900))
    [(_, items, _)] = engine.top_k(Csr.one_hot(torch.arange(2), 2), k)
    assert torch.equal(items.long(), values.sort(descending=True, stable=True).indices[:, :k])


@pytest.mark.parametrize("k", [1, 7, 100])
@pytest.mark.parametrize("exponents", [(-44, 38), (-44, -38), (0, 0.001)], ids=str)
def test_scores_of_any_size_and_spread_are_in_order(k, exponents):
    values = 10 ** np.random.default_rng(k).uniform(*exponents, (50, 300))
    values = torch.from_numpy(values).float()
    engine = Engine(Sparse(values), torch.zeros(300), Settings(side="user"))
    [(_, items, scores)] = engine.top_k(Csr.one_hot(torch.arange(50), 50), k)
    best = values.sort(descending=True, stable=True)
    assert torch.equal(items.long(), best.indices[:, :k])
    assert torch.equal(scores, best.values[:, :k])


def repeated_job(device):
    """Users of one or two items among five. Some differ only in a weight or an exclusion."""
    rng = np.random.default_rng(0)

    def rows(density):
        dense = (rng.random((60, 5)) < density) * rng.integers(1, 3, (60, 5))
        return Csr.from_coo(torch.tensor(dense, dtype=torch.float32).to_sparse()).to(device)

    return Job(rows(0.15), rows(0.05), k=3)


@pytest.mark.parametrize("spans", [None, [range(7, 30), range(30, 31), range(40, 60)]])
@pytest.mark.parametrize("collide", [False, True])
def test_equal_users_are_ranked_once_and_get_their_own_lists(monkeypatch, device, spans, collide):
    hop = Sparse(torch.rand(5, 5, generator=torch.Generator().manual_seed(0)).to(device))
    job, settings = repeated_job(device), Settings(block_size=25, side="user")
    engine = Engine(hop @ hop, hop.counts(), settings)

    def by_user():
        blocks = engine.top_k(job.profiles, 3, job.excluded, spans=spans)
        return [(b.first + at, row) for b in blocks for at, row in enumerate(b.items.tolist())]

    expected = by_user()
    monkeypatch.setattr(planner, "SMALLEST_BLOCK", 1)
    monkeypatch.setattr(planner, "REPEATED_SHARE", 0)
    if collide:
        monkeypatch.setattr(repeats, "_mixed", torch.zeros_like)
    assert engine.plan(job.profiles, 3, excluded=job.excluded).repeats is not None
    assert by_user() == expected


def test_the_distinct_users_are_counted():
    job = repeated_job("cpu")
    both = torch.cat(
        [rows.to_coo(torch.float32).to_dense() for rows in (job.profiles, job.excluded)], 1
    )
    assert len(repeats.Repeats.of(job, [range(60)]).firsts) == len(both.unique(dim=0)) < 50
    unweighted = replace(job, profiles=job.profiles.with_values(None))
    assert len(repeats.Repeats.of(unweighted, [range(60)]).firsts) < len(both.unique(dim=0))


def test_equal_users_keep_their_fillers_parts_and_progress(monkeypatch, tmp_path):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"user_id": rng.integers(0, 90, 130), "item_id": rng.integers(0, 12, 130)})
    model, counts = Recommender(device="cpu", block_size=9, side="user").fit(log), []
    expected = model.recommend(k=11, fill="popular")
    monkeypatch.setattr(planner, "SMALLEST_BLOCK", 1)
    listing = model.recommendations(k=11, fill="popular")
    listing.progress = lambda done, _: counts.append(done)
    assert listing.plan().repeats is not None and expected["filled"].any()
    listing.write(tmp_path, part_size=25)
    assert counts == sorted(counts) and counts[-1] == len(listing)
    sorted(tmp_path.glob("*.parquet"))[1].unlink()
    for _ in range(2):  # one part is missing, and then none
        listing.write(tmp_path, part_size=25)
        pd.testing.assert_frame_equal(pd.read_parquet(tmp_path), expected)


class SharesOf(Operator):
    linear, has_steps = False, True

    def __init__(self, inner):
        super().__init__(*inner.shape, inner.anchor)
        self.inner, self.total = inner, Sparse(torch.ones(inner.shape[0], 1))

    def walk(self, x, arithmetic):
        parts = self.inner.walk(x, arithmetic), self.total.walk(x, arithmetic)
        return arithmetic.shares(*parts, torch.ones(self.shape[1]))


@pytest.mark.parametrize("added", [0, 1])
def test_a_low_rank_product_stays_inside_its_shares(added):
    generator = torch.Generator().manual_seed(0)
    left, right = torch.randn(2, 9, 2, generator=generator)
    operator = SharesOf(LowRank(left, right)) + added * Sparse(torch.eye(9))
    [(_, scores)] = Engine(operator, torch.ones(9)).scores(Csr.one_hot(torch.arange(9), 9))
    positive = (left @ right.T).relu()
    assert_scores(
        scores, (positive / positive.sum(1, True) + added * torch.eye(9)).nan_to_num().numpy()
    )


def test_the_copy_of_one_users_job_holds_no_other_user():
    job = repeated_job("cpu")
    user = int(job.profiles.lengths().argmax())
    indices = next(job.spans([(user, user + 1)])).copy().profiles.indices
    assert indices.untyped_storage().nbytes() == indices.nbytes


def test_a_copy_of_a_runner_has_no_sums_of_the_original():
    engine = Engine(Sparse(torch.eye(3)), torch.ones(3))
    list(engine.top_k(Csr.one_hot(torch.arange(3), 3), 1))
    assert engine.runner.idle and not pickle.loads(pickle.dumps(engine.runner)).idle


def test_sparse_rows_list_no_zero_where_tiny_floats_are_flushed():
    engine = Engine(Sparse(torch.ones(2, 2)), torch.ones(2))
    both, first = Sparse(torch.ones(1, 2)).rows(), Csr.one_hot(torch.zeros(1), 2)
    torch.set_flush_denormal(True)
    try:
        [(_, items, _)] = engine.top_k(both, 2, first)
    finally:
        torch.set_flush_denormal(False)
    assert items.tolist() == [[1, -1]]
