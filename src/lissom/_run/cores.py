"""The default number of threads."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

# The files that hold the quota and the period, in cgroup v2 and in cgroup v1.
QUOTA_FILES = (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])


def count_usable_cores() -> int:
    """Return the process's CPU count, capped by its CPU quota and by `OMP_NUM_THREADS`."""
    limits = [os.process_cpu_count() or 1, *read_cpu_quotas()]
    openmp_limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if openmp_limit.isdecimal() and int(openmp_limit) > 0:
        limits.append(int(openmp_limit))
    return min(limits)


@cache
def read_cpu_quotas(root: Path = Path("/")) -> tuple[int, ...]:
    """Return the quotas of the process's Linux control groups and their ancestors, in cores."""
    try:
        entries = (root / "proc/self/cgroup").read_text(errors="replace").splitlines()
    except OSError:
        return ()
    quotas = []
    for _, controllers, path in (entry.split(":", 2) for entry in entries):
        if controllers and "cpu" not in controllers.split(","):
            continue
        group = Path(path.lstrip("/"))
        for ancestor in (group, *group.parents):
            directory = root / "sys/fs/cgroup" / controllers / ancestor
            # A container mounts only its own subtree, and an unlimited quota is "max" or -1.
            with suppress(OSError, ValueError):
                texts = [(directory / name).read_text() for name in QUOTA_FILES[bool(controllers)]]
                quota, period = map(int, " ".join(texts).split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return tuple(quotas)
