"""How a loop moves through the lines of a buffer.

The *lines* are numbered along one axis, and on through the axes before it: with `axis` 1, line 9 of
a batch of 7x7 images is `[1, 2]`. A loop need not move by whole lines. If each of its iterations
takes 10 pixels of those images, it moves by 10/7.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import inf, lcm

from convopt.analysis.accesses import Access
from convopt.analysis.footprints import corner_guesses, measure_gaps
from convopt.analysis.ranges import simplified
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Division, Index, Variable, in_quotients, linearize


@dataclass(frozen=True)
class Sweep:
    """An iteration touches only lines for which `first <= scale * line <= last`."""

    first: Index
    last: Index
    scale: int

    @property
    def spread(self) -> int:
        return (self.last - self.first).constant

    def scaled_to(self, scale: int) -> Sweep:
        return Sweep(self.first * (scale // self.scale), self.last * (scale // self.scale), scale)


def line_of(access: Access, shape: Sequence[int]) -> Index:
    """`shape` is that of the buffer, up to and with the axis of the lines."""
    assert access.subscripts is not None
    return simplified(in_quotients(linearize(access.subscripts[: len(shape)], shape)))


def find_sweep(accesses: Sequence[Access], shape: Sequence[int], loop: ForOp) -> Sweep | None:
    """The narrowest that moves forwards with `loop`. Its pace is guessed, and isl does the rest."""
    lines = dict.fromkeys(line_of(access, shape) for access in accesses)
    paces = (_pace(guess) for line in lines for guess in corner_guesses(line, loop, highest=True))
    origins: dict[tuple[Index, int], None] = {}
    for pace in (pace for pace in paces if pace.get(loop.iv, 0) > 0):
        scale = lcm(*(rate.denominator for rate in pace.values()))
        origins[Index(0, {v: int(rate * scale) for v, rate in pace.items() if rate}), scale] = None
    sweeps = filter(None, (measure_sweep(accesses, shape, *origin) for origin in origins))
    return min(sweeps, key=lambda sweep: sweep.spread / sweep.scale, default=None)


def measure_sweep(
    accesses: Sequence[Access], shape: Sequence[int], origin: Index, scale: int
) -> Sweep | None:
    """The one that moves as `origin` does. None if the accesses stray from it without limit."""
    lines = [replace(a, view_subscripts=[line_of(a, shape) * scale]) for a in accesses]
    ((low, high),) = measure_gaps(lines, [(0, origin)])
    return None if high - low == inf else Sweep(origin + int(low), origin + int(high), scale)


def _pace(index: Index) -> dict[Variable, Fraction]:
    """How fast `index` grows with each variable in the long run. A remainder does not grow."""
    pace: dict[Variable, Fraction] = {}
    for term, factor in index.terms.items():
        if not isinstance(term, Division):
            pace[term] = pace.get(term, Fraction()) + factor
        elif not term.remainder:
            for variable, rate in _pace(term.dividend).items():
                pace[variable] = pace.get(variable, 0) + rate * factor / term.divisor
    return pace
