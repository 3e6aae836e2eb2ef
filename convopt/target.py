"""What the recipes and the cost model need to know of a CPU."""

import os
import platform
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from convopt.errors import Error

KIB = 1024
LINE_BYTES = 64


@dataclass(frozen=True)
class Target:
    name: str
    vector_bytes: int
    registers: int
    l1_bytes: int
    l2_bytes: int
    cores: int = 4
    """How many threads a schedule should be able to keep busy."""
    threads: int = 1
    """How many are expected to run. They share the memory's bandwidth."""

    def lanes(self, element_bytes: int) -> int:
        return self.vector_bytes // element_bytes


_NAMED = {
    target.name: target
    for target in (
        Target("x86-64", 16, 16, 32 * KIB, 256 * KIB),
        Target("x86-64-v3", 32, 16, 32 * KIB, 512 * KIB),
        Target("x86-64-v4", 64, 32, 32 * KIB, 1024 * KIB),
        Target("aarch64", 16, 32, 64 * KIB, 1024 * KIB),
    )
}


def find_target(name: str) -> Target:
    if name == "host":
        return _host()
    if name not in _NAMED:
        raise Error(f"unknown target '{name}'; the targets are host, {', '.join(_NAMED)}")
    return _NAMED[name]


@cache
def _host() -> Target:
    from llvmlite import binding

    if platform.machine() in ("aarch64", "arm64"):
        family = _NAMED["aarch64"]
    elif (features := binding.get_host_cpu_features()).get("avx512f"):
        family = _NAMED["x86-64-v4"]
    else:
        family = _NAMED["x86-64-v3" if features.get("avx") else "x86-64"]
    caches = _data_cache_sizes()
    return replace(
        family,
        name="host",
        l1_bytes=caches.get(1, family.l1_bytes),
        l2_bytes=caches.get(2, family.l2_bytes),
        cores=max(available_cpus(), 2),
    )


def available_cpus() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _data_cache_sizes() -> dict[int, int]:
    """Bytes by cache level, where the system tells (Linux does)."""
    return {
        int((size.parent / "level").read_text()): int(size.read_text().rstrip("K\n")) * KIB
        for size in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
        if (size.parent / "type").read_text().strip() != "Instruction"
    }
