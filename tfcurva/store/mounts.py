"""What the kernel's table of mounts says about a path."""

import os
import re
from pathlib import Path

_MOUNT_TABLE = Path("/proc/self/mountinfo")
_POINT_FIELD = 4
# The table writes a space, a tab, a newline and a backslash as three octal digits.
_ESCAPE = re.compile(rb"\\([0-7]{3})")


def is_mount_point(path: Path) -> bool:
    """Unlike `os.path.ismount`, this also knows a bind mount within one file system, such as a container's volume."""
    return path.resolve() in _file_systems()


def file_system_of(path: Path) -> str | None:
    """Such as `ext4` or `tmpfs`. The path need not exist yet."""
    file_systems, path = _file_systems(), path.resolve()
    return next((file_systems[folder] for folder in (path, *path.parents) if folder in file_systems), None)


def _file_systems() -> dict[Path, str]:
    """By mount point. Of several mounts on one point, the last hides the others."""
    try:
        lines = _MOUNT_TABLE.read_bytes().splitlines()
    except OSError:
        return {}
    file_systems = {}
    for line in lines:
        mount, source = line.split(b" - ", 1)
        point = _ESCAPE.sub(lambda digits: bytes([int(digits[1], 8)]), mount.split(b" ")[_POINT_FIELD])
        file_systems[Path(os.fsdecode(point))] = os.fsdecode(source.split(b" ")[0])
    return file_systems
