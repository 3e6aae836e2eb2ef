"""The integer dot-product instructions of each target. None of them saturates."""

from dataclasses import dataclass
from functools import cache

from convopt.target import Target

_SIGNED, _MIXED, _UNSIGNED = (False, False), (True, False), (True, True)


@dataclass(frozen=True)
class DotProduct:
    intrinsic: str
    features: str
    element_bytes: int
    unsigned: tuple[bool, bool]
    lanes: int
    accumulates: bool = True
    """If not, its products need a register of their own and an addition."""


_VNNI = [
    DotProduct(f"llvm.x86.avx512.{name}.{32 * lanes}", features, size, unsigned, lanes)
    for name, size, unsigned in (("vpdpbusd", 1, _MIXED), ("vpdpwssd", 2, _SIGNED))
    for lanes, features in (
        (16, "avx512vnni"),
        (8, "avx512vnni avx512vl"),
        (8, "avxvnni"),
        (4, "avx512vnni avx512vl"),
        (4, "avxvnni"),
    )
]
_ALL = [
    *_VNNI,
    DotProduct("llvm.aarch64.neon.sdot.v4i32.v16i8", "dotprod", 1, _SIGNED, 4),
    DotProduct("llvm.aarch64.neon.udot.v4i32.v16i8", "dotprod", 1, _UNSIGNED, 4),
    DotProduct("llvm.x86.avx512.pmaddw.d.512", "avx512bw", 2, _SIGNED, 16, accumulates=False),
    DotProduct("llvm.x86.avx2.pmadd.wd", "avx2", 2, _SIGNED, 8, accumulates=False),
    DotProduct("llvm.x86.sse2.pmadd.wd", "sse2", 2, _SIGNED, 4, accumulates=False),
]


@cache
def dot_products(target: Target) -> list[DotProduct]:
    """The fastest first."""
    return [dot for dot in _ALL if set(dot.features.split()) <= target.features]


def best_dot_product(target: Target, element_bytes: int) -> DotProduct | None:
    """For a signed right factor whose elements have at least that size."""
    fitting = (d for d in dot_products(target) if d.element_bytes >= element_bytes)
    return next((dot for dot in fitting if not dot.unsigned[1]), None)
