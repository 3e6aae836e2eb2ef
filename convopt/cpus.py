"""How many CPUs this process can keep busy.

Linux limits that in two ways. An affinity mask names the CPUs that a process may run on. A control
group (cgroup), such as a container's or a systemd service's, gives it a quota of CPU time in each
period. Groups nest, and the quota of every group above the process applies too.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from convopt.multiples import ceil_div

_PROCESS = Path("/proc/self")
# By the type of the file system: version 1, and version 2. They hold the quota, then the period.
_QUOTA_FILES = {"cgroup": ("cpu.cfs_quota_us", "cpu.cfs_period_us"), "cgroup2": ("cpu.max",)}


def available_cpus() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return min([len(affinity(0)) if affinity else os.cpu_count() or 1, *_quotas()])


def _quotas() -> Iterator[int]:
    """Of the groups that limit this process, each rounded up to whole CPUs."""
    for folder, version in _enclosing_groups():
        text = " ".join(_read(folder / name) for name in _QUOTA_FILES[version])
        if found := re.match(r"(\d+)\s+(\d+)", text):  # A group with no quota says -1 or "max".
            yield ceil_div(*map(int, found.groups()))


def _enclosing_groups() -> Iterator[tuple[Path, str]]:
    """The folders of this process's group and of those above it. See cgroups(7) and proc(5)."""
    groups: dict[str, Path] = {}
    for controllers, path in re.findall(r"^\d+:(.*?):(.*)", _read(_PROCESS / "cgroup"), re.M):
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = Path(path)
    mounts = re.findall(r"^(?:\S+ ){3}(\S+) (\S+) .*? - (\S+)", _read(_PROCESS / "mountinfo"), re.M)
    for root, mount_point, version in mounts:
        # A container may see only the part of the hierarchy that is below `root`.
        if (group := groups.get(version)) and group.is_relative_to(root := _unescaped(root)):
            inside = group.relative_to(root)
            if ".." not in inside.parts:
                for folder in (inside, *inside.parents):
                    yield _unescaped(mount_point) / folder, version


def _unescaped(path: str) -> Path:
    """The list of mounts writes white space and backslashes in octal."""
    return Path(re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), path))


def _read(file: Path) -> str:
    """Nothing where the system lacks the file or hides it."""
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""
