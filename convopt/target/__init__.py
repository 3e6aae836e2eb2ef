"""What the recipes, the cost model and the code generator need to know of a CPU."""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from convopt.cpus import available_cpus
from convopt.errors import Error
from convopt.target.rates import Rates

KIB = 1024
LINE_BYTES = 64


@dataclass(frozen=True)
class Target:
    name: str
    triple: str
    cpu: str
    """LLVM's name for it."""
    features: frozenset[str] = field(repr=False)
    """LLVM's names for what the code may use, those that others imply included."""
    vector_bytes: int
    registers: int
    l1_bytes: int
    l2_bytes: int
    cores: int = 4
    """How many threads a schedule should be able to keep busy."""
    threads: int = 1
    """How many are expected to run. They share the memory's bandwidth."""
    rates: Rates = field(default=Rates(), repr=False)
    l1_ways: int = 8
    l3_bytes: int = 16 << 20
    """The share of L3 that one layer can count on."""
    multiplies_by_lane: bool = False
    """Whether a product can take one factor from any lane of a register."""
    disabled: frozenset[str] = field(default=frozenset(), repr=False)
    """What the code must not use, even if a `cpu` usually has it."""

    def lanes(self, element_bytes: int) -> int:
        return self.vector_bytes // element_bytes

    @property
    def architecture(self) -> str:
        return self.triple.partition("-")[0].replace("arm64", "aarch64")

    @property
    def has_rounding(self) -> bool:
        """Whether an instruction rounds a float to a whole float."""
        return self.architecture != "x86_64" or "sse4.1" in self.features

    @property
    def monotonic_clock(self) -> int:
        """The value of `CLOCK_MONOTONIC` in the target's C library."""
        return 6 if "darwin" in self.triple else 1

    def with_option(self, option: str, feature: str) -> "Target":
        return replace(self, name=f"{self.name}+{option}", features=self.features | {feature})


_X86, _ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
# The levels of the x86-64 psABI.
_V1 = frozenset(("cmov", "cx8", "fxsr", "mmx", "sse", "sse2"))
_V2 = _V1 | {"crc32", "cx16", "popcnt", "sahf", "sse3", "sse4.1", "sse4.2", "ssse3"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
_ARMV8 = frozenset(("fp-armv8", "neon"))

_SSE2 = Target("x86-64", _X86, "x86-64", _V1, 16, 16, 32 * KIB, 256 * KIB)
_AVX2 = Target("x86-64-v3", _X86, "x86-64-v3", _V3, 32, 16, 32 * KIB, 512 * KIB)
_AVX512 = Target("x86-64-v4", _X86, "x86-64-v4", _V4, 64, 32, 32 * KIB, 1024 * KIB)
_NEON = replace(
    Target("aarch64", _ARM, "generic", _ARMV8, 16, 32, 64 * KIB, 1024 * KIB),
    rates=Rates(accumulators_in_flight=16),  # The larger cores have four units.
    multiplies_by_lane=True,
)
# By LLVM's name for the CPU.
_MEASURED_RATES = {"znver5": Rates(spare_adds=2, streams_through_l2=True)}

NAMED_TARGETS = {
    target.name: target
    for target in (
        _SSE2,
        _AVX2,
        _AVX512,
        _AVX512.with_option("vnni", "avx512vnni"),
        _NEON,
        _NEON.with_option("dotprod", "dotprod"),
    )
}


def find_target(name: str) -> Target:
    if name == "host":
        return _host()
    if not isinstance(name, str) or name not in NAMED_TARGETS:
        raise Error(f"unknown target '{name}'; the targets are host, {', '.join(NAMED_TARGETS)}")
    return NAMED_TARGETS[name]


def runnable_target(name: str) -> Target:
    """The target, for code that this process will execute."""
    target, host = find_target(name), _host()
    if target.architecture != host.architecture:
        reason = f"it is an {host.architecture}"
    elif missing := target.features - host.features:
        reason = f"it lacks {', '.join(sorted(missing))}"
    else:
        return replace(target, triple=host.triple)
    raise Error(
        f"this CPU cannot execute code for {name}: {reason}",
        notes=[
            "convopt export writes that code for another machine",
            f"the pipeline convopt-pipeline{{target={name}}} runs its schedules here",
        ],
    )


@cache
def _host() -> Target:
    from llvmlite import binding

    triple = binding.get_process_triple()
    if triple.startswith("x86"):
        reported = binding.get_host_cpu_features()
        family = _AVX512 if reported["avx512f"] else _AVX2 if reported["avx"] else _SSE2
    else:
        # LLVM reports little of an Arm CPU, and takes the rest from its name.
        family = _NEON
        reported = dict.fromkeys(_ARMV8, True) | {"dotprod": _has_dot_product(triple), "sve": False}
    caches, cpu = _data_cache_sizes(), binding.get_host_cpu_name()
    return replace(
        family,
        name="host",
        triple=triple,
        cpu=cpu,
        rates=_MEASURED_RATES.get(cpu, family.rates),
        features=frozenset(name for name, is_on in reported.items() if is_on),
        disabled=frozenset(name for name, is_on in reported.items() if not is_on),
        l1_bytes=caches.get(1, family.l1_bytes),
        l2_bytes=caches.get(2, family.l2_bytes),
        cores=max(available_cpus(), 2),
    )


def _has_dot_product(triple: str) -> bool:
    """Every Arm Mac has it. Linux lists it."""
    return "darwin" in triple or "asimddp" in Path("/proc/cpuinfo").read_text().split()


def _data_cache_sizes() -> dict[int, int]:
    """Bytes by cache level, where the system tells (Linux does)."""
    return {
        int((size.parent / "level").read_text()): int(size.read_text().rstrip("K\n")) * KIB
        for size in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
        if (size.parent / "type").read_text().strip() != "Instruction"
    }
