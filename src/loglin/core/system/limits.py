"""The memory and processors that the machine, the process's limits and its container allow."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

# For each version's file system: the files of the limit and the use, and the prefix in memory.stat.
_CGROUP_FILES = {
    "cgroup": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    "cgroup2": ("memory.max", "memory.current", ""),
}
_THREAD_VARIABLES = [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "BLIS")]
_THREAD_VARIABLES += ["VECLIB_MAXIMUM_THREADS"]


def available_cpus() -> int:
    """The fewest threads that the CPU affinity, the container or the environment allows."""
    if sys.platform == "linux":
        limits = [len(os.sched_getaffinity(0)), *cgroup_cpus("/")]
    else:
        limits = [os.cpu_count() or 1]
    # OpenMP's value may be a list, with a number for each depth of nesting.
    values = (os.environ.get(name, "").partition(",")[0].strip() for name in _THREAD_VARIABLES)
    return min(limits + [int(value) for value in values if value.isdecimal() and int(value)])


@cache
def cgroup_cpus(root: str) -> list[int]:
    """The CPU quota, rounded up, of the process's control group and each above it that has one."""
    quotas = []
    for folder, version in _cgroup_folders(Path(root), "cpu"):
        names = ["cpu.max"] if version == "cgroup2" else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        # Without a quota, the files are missing, or say "max" or -1.
        with suppress(ValueError):
            quota, period = map(int, " ".join(_text(folder / name) for name in names).split())
            quotas += [math.ceil(quota / period)] if quota > 0 else []
    return quotas


def available_bytes() -> int:
    """The memory that can still be allocated under the tightest limit."""
    import psutil

    rooms = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for kind, in_use in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                rooms.append(limit - in_use)
        rooms += cgroup_rooms(Path("/"))
    return int(min(rooms))


def cgroup_rooms(root: Path) -> list[int]:
    """The bytes left in the process's control group and in each above it that has a limit."""
    rooms = []
    for folder, version in _cgroup_folders(root, "memory"):
        limit_file, use_file, prefix = _CGROUP_FILES[version]
        # Without a limit, the file is missing or says "max".
        with suppress(ValueError):
            room = int(_text(folder / limit_file)) - int(_text(folder / use_file))
            stat = dict(map(str.split, _text(folder / "memory.stat").splitlines()))
            # The kernel gives up cached files before it refuses memory.
            cached = sum(int(stat.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
            rooms.append(room + cached)
    return rooms


def _cgroup_folders(root: Path, controller: str) -> Iterator[tuple[Path, str]]:
    """Each group's folder, with its version. A container mounts only a part of the hierarchy."""
    groups = {}
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _text(root / "proc/self/mountinfo").splitlines():
        mount, _, file_system = line.partition(" - ")
        if (version := file_system.partition(" ")[0]) in groups:
            top, mount_point = mount.split()[3:5]
            group = groups[version]
            below = group.relative_to(top) if group.is_relative_to(top) else PurePosixPath()
            for part in (below, *below.parents):
                yield root / mount_point.lstrip("/") / part, version


def _text(path: Path) -> str:
    """A file's contents, or an empty string if it cannot be read."""
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""
