"""How much memory a job may use."""

import re
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from graphrec_torch.errors import InputError

CGROUP = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def parse_size(size: object) -> int:
    """Bytes, from a number or from text such as "4GiB" or "500 MB"."""
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d\d?)?) *(?:([kmgt])(i?))?b?", str(size).lower())
    if not match or not 0 < float(match[1]) < 1e30:
        raise InputError(f"memory must be a size such as 4GiB or 500MB, not {size!r}.")
    exponent = "kmgt".index(match[2]) + 1 if match[2] else 0
    return int(float(match[1]) * (1024 if match[3] else 1000) ** exponent)


def format_size(size: float) -> str:
    exponent = min(max(int(size).bit_length() - 1, 0) // 10, 4)
    return f"{size / 1024**exponent:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[exponent]}"


def default_budget(device: torch.device) -> int:
    return budget_within(free_memory(device))


def budget_within(free: int) -> int:
    """Most of the free memory, rounded down to four binary digits so that plans seldom change."""
    most = max(int(0.8 * free), 1)
    dropped = max(most.bit_length() - 4, 0)
    return most >> dropped << dropped


def free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return min([psutil.virtual_memory().available, *_container_headroom()])


def _container_headroom() -> list[int]:
    """What each control group above this process still allows. File cache counts as free."""
    try:
        memberships = [line.split(":", 2) for line in MEMBERSHIP.read_text().splitlines()]
    except OSError:
        return []
    found = []
    for _, controllers, group in memberships:
        if "memory" in controllers.split(","):
            root, limits = CGROUP / "memory", ["memory.limit_in_bytes"]
            usage = "memory.usage_in_bytes"
        elif not controllers:  # past memory.high a process is not killed, but it crawls
            root, limits, usage = CGROUP, ["memory.max", "memory.high"], "memory.current"
        else:
            continue
        inner = Path(group.lstrip("/"))
        for folder in (root / part for part in (inner, *inner.parents)):
            for limit in limits:
                with suppress(OSError, ValueError):  # no such group, or a limit of "max"
                    most, used = (int((folder / name).read_text()) for name in (limit, usage))
                    found.append(max(0, most - used + _reclaimable(folder)))
    return found


def _reclaimable(group: Path) -> int:
    """The caches that the kernel drops on demand. Version 1 counts subgroups under `total_`."""
    stat = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    caches = "active_file", "inactive_file", "slab_reclaimable"
    return sum(int(stat.get(f"total_{name}", stat.get(name, 0))) for name in caches)
