"""That the benchmark measures and compares fairly. No test depends on a time."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch

from graphrec_torch import Diffusion, InputError, Tripartite
from graphrec_torch.benchmark import benchmark, comparison, measuring
from graphrec_torch.engine import Engine
from graphrec_torch.recommender.listing import Listing
from tests.cases import needs_gpu, search_log


@pytest.fixture
def cpu_rows(monkeypatch):
    """The rows of `backend=torch` and `auto`, made in this process so that patches reach them."""
    monkeypatch.setattr(comparison, "ProcessPoolExecutor", lambda *_: ThreadPoolExecutor(1))
    options = {"devices": ["cpu"], "backends": ["torch", "auto"], "sample": 24}
    return lambda **more: list(benchmark(search_log, [Diffusion()], **options | more))


def test_stages_and_ratios_follow_from_the_clock(cpu_rows, monkeypatch):
    clock, tables = SimpleNamespace(now=0.0), Listing.tables

    def rank(listing):
        clock.now += {"torch": 12, "auto": 3}[listing.engine.settings.backend]
        return tables(listing)

    def propagate(engine, profiles):
        clock.now += {"torch": 7, "auto": 2}[engine.settings.backend]

    monkeypatch.setattr(measuring, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(Listing, "tables", rank)
    monkeypatch.setattr(Engine, "propagate", propagate)
    found = [
        (row.seconds["propagate"], row.seconds["rank"], row.users_per_second, row.speedup)
        for row in cpu_rows()
    ]
    assert found == [(7, 5, 2, 1), (2, 1, 8, 4)]


def test_a_time_is_the_median_of_runs_that_are_each_timed_alone(monkeypatch):
    clock, lengths = SimpleNamespace(now=100), iter([40, 1, 2, 9, 3])

    def run():
        clock.now += next(lengths)
        return clock.now

    monkeypatch.setattr(measuring, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    assert measuring.timed(run, 5) == (3, 155)


def test_first_runs_which_compile_and_fill_caches_are_not_timed(cpu_rows, monkeypatch):
    clock, tables, warm = SimpleNamespace(now=0.0), Listing.tables, set()

    def rank(listing):
        job = listing.engine.settings.backend, len(listing.profiles)
        clock.now += 1 if job in warm else 100
        warm.add(job)
        return tables(listing)

    monkeypatch.setattr(measuring, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(Listing, "tables", rank)
    assert [(row.seconds["build"], row.seconds["rank"]) for row in cpu_rows(repeats=1)] == [
        (1, 1)
    ] * 2


@pytest.mark.parametrize("k", [1, 5, 1000])
def test_right_scores_of_wrong_items_get_no_ratio(cpu_rows, monkeypatch, k):
    top_k = Engine.top_k

    def shifted(engine, *job):
        for lists in top_k(engine, *job):
            shift, count = engine.settings.backend == "auto", engine.operator.shape[1]
            yield lists._replace(
                items=lists.items.where(lists.items < 0, (lists.items + shift) % count)
            )

    monkeypatch.setattr(Engine, "top_k", shifted)
    assert [row.speedup for row in cpu_rows(k=k, repeats=1)] == [1, None]


def test_a_process_that_has_lost_the_gpu_gives_no_row(cpu_rows, monkeypatch):
    def without_gpu(*_):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        return ThreadPoolExecutor(1)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(comparison, "ProcessPoolExecutor", without_gpu)
    with pytest.raises(InputError, match="cannot use cuda:1"):
        cpu_rows(devices=["cuda:1"])


def test_cuda_is_started_first_and_the_named_card_is_awaited(monkeypatch):
    calls, card = [], torch.device("cuda:1")
    for name in ("init", "reset_peak_memory_stats", "synchronize"):
        monkeypatch.setattr(torch.cuda, name, lambda *a, name=name: calls.append((name, *a)))
    with measuring.peak_memory(card):
        measuring.timed(lambda: calls.append("run"), 1, card)
    wait = "synchronize", card
    assert calls == [("init",), ("reset_peak_memory_stats", card), wait, "run", wait]


@needs_gpu
def test_the_last_card_gives_the_cpus_lists():
    card = f"cuda:{torch.cuda.device_count() - 1}"
    options = {"devices": ["cpu", card], "backends": ["auto"], "repeats": 1, "sample": 8}
    _, row = benchmark(search_log, [Tripartite()], **options)
    assert row.device == f"{card}: {torch.cuda.get_device_name(card)}"
    assert row.speedup
    assert row.peak_bytes
