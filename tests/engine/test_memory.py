"""What a job really takes, against its budget."""

import subprocess
import sys

import pytest
import torch

from graphrec_torch.engine import memory

GROWTH = """
import sys, threading, time
import numpy as np, pandas as pd, psutil
from graphrec_torch import Recommender

path, algorithm, k, users, id_length = *sys.argv[1:3], *map(int, sys.argv[3:])
rng = np.random.default_rng(0)
items = pd.Series(rng.integers(0, 2000, 20 * users)).astype(str).str.zfill(id_length)
log = pd.DataFrame({"user_id": np.arange(users).repeat(20), "item_id": items})
model = Recommender(algorithm, "cpu", memory="128MiB").fit(log)
model.recommendations([0]).write(path)  # loads the kernels and the writer
listing, process = model.recommendations(k=k), psutil.Process()
sizes = [process.memory_info().rss]

def watch():
    while True:
        sizes.append(process.memory_info().rss)
        time.sleep(0.002)

threading.Thread(target=watch, daemon=True).start()
listing.write(path)
print((max(sizes) - sizes[0]) >> 20)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems' allocators keep more")
@pytest.mark.parametrize(
    "job", ["top.parquet popular 100 30000 1", "top.csv diffusion 2000 600 200"]
)
def test_writing_stays_within_a_quarter_of_the_budget(python, tmp_path, job):
    name, *arguments = job.split()
    process = python(GROWTH, tmp_path / name, *arguments, stdout=subprocess.PIPE)
    assert int(process.stdout.read()) <= 128 * 1.25


VERSION_1 = "4:memory:/docker/abc", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes"


@pytest.mark.parametrize(
    ("membership", "folder", "limit", "usage", "stat"),
    [
        ("0::/pod/job", "pod", "memory.max", "memory.current", "active_file 200"),
        ("0::/pod/job", "pod/job", "memory.high", "memory.current", "slab_reclaimable 200"),
        (*VERSION_1, "active_file 7\ntotal_active_file 200"),
    ],
)
def test_a_containers_limit_bounds_the_free_memory_and_its_cache_is_free(
    tmp_path, monkeypatch, membership, folder, limit, usage, stat
):
    (tmp_path / folder).mkdir(parents=True)
    files = {"memory.max": "max", limit: "9000", usage: "5000"}
    for name, text in (files | {"memory.stat": f"anon 4700\ninactive_file 100\n{stat}"}).items():
        (tmp_path / folder / name).write_text(text + "\n")
    (tmp_path / "self").write_text(membership + "\n")
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "self")
    assert memory.free_memory(torch.device("cpu")) == 4300
