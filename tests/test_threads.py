"""Limits on threads hold while they last, and leave the process as it was."""

import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
import torch

from graphrec_torch import Diffusion, Recommender
from graphrec_torch.engine.runners.plain import PlainRunner
from tests.cases import random_graph
from tests.cli.shell import succeed


def torch_counts():
    """The threads that torch, OpenMP and MKL would use for the calling thread."""
    info = torch.__config__.parallel_info()
    return {torch.get_num_threads(), *map(int, re.findall(r"_get_max_threads\(\) : (\d+)", info))}


def in_a_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@pytest.fixture(autouse=True)
def three_threads():
    before = torch.get_num_threads(), pa.cpu_count()
    torch.set_num_threads(3)
    pa.set_cpu_count(3)
    yield
    torch.set_num_threads(before[0])
    pa.set_cpu_count(before[1])


def spy(monkeypatch, owner, name, look):
    """What `look` returns at each call of a method."""
    seen, method = [], getattr(owner, name)

    def watched(*arguments, **options):
        seen.append(look())
        return method(*arguments, **options)

    monkeypatch.setattr(owner, name, watched)
    return seen


def listing(threads):
    model = Recommender(Diffusion(), "cpu", backend="torch", threads=threads, block_size=5)
    return model.fit(random_graph(0)).recommendations()


def test_blocks_run_within_the_limit_and_their_consumer_does_not(monkeypatch):
    inside = spy(monkeypatch, PlainRunner, "top_k", lambda: (torch_counts(), pa.cpu_count()))
    between = [(torch_counts(), pa.cpu_count()) for _ in listing(1).tables()]
    assert inside == [({1}, 1)] * 2
    assert between == [({3}, 3)] * 2


def test_a_thread_that_starts_meanwhile_keeps_the_hosts_count(monkeypatch):
    seen = spy(monkeypatch, PlainRunner, "top_k", lambda: in_a_new_thread(torch_counts))
    listing(1).to_frame()
    assert seen == [{3}] * 2


def test_limits_that_overlap_restore_arrow_whichever_ends_first():
    from graphrec_torch.threads import thread_limit

    entered, left = threading.Event(), threading.Event()

    def outlast():
        with thread_limit(2):
            entered.set()
            left.wait()
            return torch_counts(), pa.cpu_count()

    with ThreadPoolExecutor(1) as pool:
        with thread_limit(1):
            other = pool.submit(outlast)
            entered.wait()
            both = torch_counts(), pa.cpu_count()
        left.set()
    assert (both, other.result()) == (({1}, 1), ({2}, 2))
    assert (torch_counts(), pa.cpu_count()) == ({3}, 3)


def test_a_pools_threads_share_the_limit():
    from graphrec_torch.threads import in_threads, thread_count

    shares = in_threads(lambda _: (torch_counts(), thread_count()), range(2), 4)
    assert shares == [({2}, 2)] * 2


def test_the_command_line_reads_within_the_limit(monkeypatch, tmp_path):
    (tmp_path / "log.csv").write_text("user_id,item_id\n1,a\n2,a\n")
    seen = spy(monkeypatch, pa.csv, "read_csv", lambda: (torch_counts(), pa.cpu_count()))
    succeed(f"data.path={tmp_path / 'log.csv'}", "algo=popular", "backend=torch", "threads=1")
    assert seen == [({1}, 1)]
    assert (torch_counts(), pa.cpu_count()) == ({3}, 3)


@pytest.mark.skipif(sys.platform != "linux", reason="sets an affinity mask")
def test_the_default_is_no_more_than_the_usable_cores(python):
    script = """
import os, torch
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
torch.set_num_threads(64)  # as on a large host, where torch cannot see a container's quota
from graphrec_torch.engine import Settings
print(Settings().thread_count())
"""
    assert python(script, stdout=subprocess.PIPE).stdout.read().strip() == b"1"
