"""The `memory` setting: reading a size, and choosing one when none is given."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

import humanfriendly

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.store.mounts import file_system_of


class _CgroupFiles(NamedTuple):
    mount: str
    limits: tuple[str, ...]
    held: str  # The statistic of memory that cannot be reclaimed.


_SHARE_OF_FREE = 0.5
_LEAST_FREE_BYTES = 1 << 24
_ROOT = Path("/")
_CGROUP_V1 = _CgroupFiles("sys/fs/cgroup/memory", ("memory.limit_in_bytes",), "total_rss")
# Past `memory.high` a process is not killed, but it is throttled until it all but stops.
_CGROUP_V2 = _CgroupFiles("sys/fs/cgroup", ("memory.max", "memory.high"), "anon")
_IN_MEMORY_FILE_SYSTEMS = ("tmpfs", "ramfs", "devtmpfs")
_warned_folders: set[Path] = set()


def memory_bytes(memory: str | int | None) -> int:
    """Reads `512MiB`, `2GB` or a number of bytes.

    None means half of what the machine or container has free, shared equally among a cluster's tasks on this machine.
    """
    if memory is None:
        free = min([_machine_free_bytes(), *_cgroup_free_bytes()])
        return int(free * _SHARE_OF_FREE / _tasks_on_this_machine())
    try:
        size = humanfriendly.parse_size(memory) if isinstance(memory, str) else int(memory)
    except humanfriendly.InvalidSize:
        size = 0
    if not 0 < size < 1 << 62:
        raise InputError(f"`memory` must be a size such as 512MiB or 2GB, but is {memory!r}.")
    return size


def format_bytes(size: float) -> str:
    return humanfriendly.format_size(int(size), binary=True)


def warn_if_in_memory(folder: str | os.PathLike) -> None:
    """Says, once for each folder, that scratch files there would take memory instead of disk."""
    folder = Path(folder).resolve()
    if folder in _warned_folders or (file_system := file_system_of(folder)) not in _IN_MEMORY_FILE_SYSTEMS:
        return
    _warned_folders.add(folder)
    notice(
        f"The scratch folder {folder} is on a {file_system}, so its files take memory on top of `memory`. "
        "Set `scratch` (--scratch) to a folder on a disk."
    )


def _tasks_on_this_machine() -> int:
    """How many tasks TF_CONFIG puts on this one's host. A parameter server reads no graph, so it does not count."""
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        jobs, task = config["cluster"], config["task"]
        own_host = _host(jobs[task["type"]][int(task.get("index", 0))])
        hosts = [_host(address) for role in jobs if role != "ps" for address in jobs[role]]
    except (LookupError, ValueError, TypeError, AttributeError):  # The trainers report a malformed one.
        return 1
    return max(hosts.count(own_host), 1)


def _host(address: str) -> str:
    return address.rpartition(":")[0]


def _statistic(path: Path, name: str) -> int:
    match = re.search(rf"^{name}\s+(\d+)", path.read_text(), re.MULTILINE)
    return int(match[1]) if match else 0


def _machine_free_bytes() -> int:
    return _statistic(_ROOT / "proc/meminfo", "MemAvailable:") * 1024


def _cgroup_free_bytes() -> list[int]:
    """What is left under each limit on this process's control group and on those above it."""
    free = []
    for line in (_ROOT / "proc/self/cgroup").read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        files = _CGROUP_V1 if controllers else _CGROUP_V2
        for level in (Path(group), *Path(group).parents):
            folder = _ROOT / f"{files.mount}{level}"
            for limit in _limits(folder, files.limits):
                free.append(max(limit - _statistic(folder / "memory.stat", files.held), _LEAST_FREE_BYTES))
    return free


def _limits(folder: Path, names: tuple[str, ...]) -> list[int]:
    """A file that sets no limit says `max`."""
    texts = [(folder / name).read_text().strip() for name in names if (folder / name).exists()]
    return [int(text) for text in texts if text.isdigit()]
