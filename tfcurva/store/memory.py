"""The `memory` setting: reading a size, and choosing one when none is given."""

import re
from pathlib import Path

import humanfriendly

from tfcurva.errors import InputError

_SHARE_OF_FREE = 0.5
# The mount, the limit and the statistic of memory that cannot be reclaimed, for each version of cgroups.
_CGROUP_V1 = ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss")
_CGROUP_V2 = ("/sys/fs/cgroup", "memory.max", "anon")


def memory_bytes(memory: str | int | None) -> int:
    """Reads `512MiB`, `2GB` or a number of bytes. None means half of what the machine or container has free."""
    if memory is None:
        return int(min([_machine_free_bytes(), *_cgroup_free_bytes()]) * _SHARE_OF_FREE)
    try:
        size = humanfriendly.parse_size(memory) if isinstance(memory, str) else int(memory)
    except humanfriendly.InvalidSize:
        size = 0
    if not 0 < size < 1 << 62:
        raise InputError(f"`memory` must be a size such as 512MiB or 2GB, but is {memory!r}.")
    return size


def format_bytes(size: float) -> str:
    return humanfriendly.format_size(int(size), binary=True)


def _statistic(path: Path, name: str) -> int:
    match = re.search(rf"^{name}\s+(\d+)", path.read_text(), re.MULTILINE)
    return int(match[1]) if match else 0


def _machine_free_bytes() -> int:
    return _statistic(Path("/proc/meminfo"), "MemAvailable:") * 1024


def _cgroup_free_bytes() -> list[int]:
    """What is left under each limit on this process's control group and on those above it."""
    free = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        mount, limit_name, used_name = _CGROUP_V1 if controllers else _CGROUP_V2
        for level in (Path(group), *Path(group).parents):
            limit_file = Path(f"{mount}{level}", limit_name)
            if limit_file.exists() and (limit := limit_file.read_text().strip()).isdigit():
                free.append(max(int(limit) - _statistic(limit_file.with_name("memory.stat"), used_name), 1 << 24))
    return free
