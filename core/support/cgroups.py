"""A container's CPU and memory limits. Linux keeps them in control groups, which psutil ignores."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import product
from math import ceil
from pathlib import Path, PurePosixPath
from typing import NamedTuple

PROCESS = Path("/proc/self")
_MEMORY_FILES = (
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),  # version 1
    ("memory.max", "memory.current", ""),  # version 2
)


class MemoryLimit(NamedTuple):
    total: int
    available: int


@cache
def cpu_quotas() -> list[int]:
    """Return each quota that applies to this process, rounded up to whole cores."""
    quotas = []
    for folder in _folders("cpu"):
        version_1 = _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        match _words(folder / "cpu.max") or version_1:
            case [quota, period] if quota.isdigit():  # "max" and -1 mean that there is none
                quotas.append(ceil(int(quota) / int(period)))
    return quotas


def memory_limits() -> Iterator[MemoryLimit]:
    """Yield each limit that applies to this process, and how much of it is left."""
    for limit, usage_file, prefix in _limited_groups():
        used = max(int(_text(usage_file) or 0) - _page_cache(usage_file.parent, prefix), 0)
        yield MemoryLimit(limit, max(limit - used, 0))


@cache
def _limited_groups() -> list[tuple[int, Path, str]]:
    """Return each memory limit, with the file of its usage and the prefix of its statistics."""
    found = []
    for folder, (limit_file, usage_file, prefix) in product(_folders("memory"), _MEMORY_FILES):
        limit = _text(folder / limit_file).strip()
        if limit.isdigit() and int(limit) < 2**62:  # "max" and about 2⁶³ mean that there is none
            found.append((int(limit), folder / usage_file, prefix))
    return found


def _page_cache(folder: Path, prefix: str) -> int:
    """Cached files count as usage, but the kernel drops them when a program needs the room."""
    words = _words(folder / "memory.stat")
    sizes = dict(zip(words[::2], words[1::2], strict=True))
    return sum(int(sizes.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))


def _folders(controller: str) -> list[Path]:
    """Return the folders of this process's group and of those above it, whose limits also apply."""
    groups = {}  # by controller; version 2 has one group for them all, under the empty name
    for line in _text(PROCESS / "cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        groups |= dict.fromkeys(controllers.split(","), PurePosixPath(group))
    key = controller if controller in groups else ""
    for line in _text(PROCESS / "mountinfo").splitlines():
        _, _, _, root, mount_point, *_, kind, _, options = line.split(" ")
        serves = kind == "cgroup" and key in options.split(",") if key else kind == "cgroup2"
        if serves and key in groups and groups[key].is_relative_to(root):
            inner = groups[key].relative_to(root)  # a container mounts only its own part
            return [Path(mount_point, group) for group in (inner, *inner.parents)]
    return []


def _words(file: Path) -> list[str]:
    return _text(file).split()


def _text(file: Path) -> str:
    with suppress(OSError):  # not Linux, or the other version's file
        return file.read_text(errors="surrogateescape")
    return ""
