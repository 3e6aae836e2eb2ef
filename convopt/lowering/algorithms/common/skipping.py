"""Leaving out the taps that meet only the zeros of the padding."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

from convopt.dialects.conv.geometry import Axis
from convopt.dialects.index import Index
from convopt.lowering.algorithms.common.layer import Layer, variables
from convopt.multiples import ceil_div, round_up
from convopt.sizes import is_symbolic

# The cycles of a tap in a loop of varying length, against a fixed one. The loop's own overhead
# counts for less if each tap takes many steps.
_VARYING_LOOP_COST, _COST_IF_DEEP, _DEEP = 1.125, 1.02, 64


@dataclass(frozen=True)
class Skip:
    """Along `axis`, a tap is left out if it meets padding for a whole `tile` of outputs."""

    axis: Axis
    tile: int = 1

    @property
    def share(self) -> float:
        """Of all taps, those that remain. Along an axis of symbolic size, all are kept."""
        if is_symbolic(self.axis.size):
            return 1
        axis, remaining = self.axis, 0
        for tap in range(axis.kernel):
            skipped = axis.before - tap * axis.dilation
            first, end = (ceil_div(cell, axis.stride) for cell in (skipped, skipped + axis.size))
            first, end = first // self.tile * self.tile, round_up(end, self.tile)
            remaining += max(min(end, axis.output) - max(first, 0), 0)
        return remaining / (axis.kernel * axis.output)

    @property
    def constraints(self) -> list[Index]:
        """One of them is negative for a tap that is left out."""
        axis = self.axis
        output, tap = variables([f"o{axis.letter}", f"k{axis.letter}"])
        start = output // self.tile * self.tile
        first, last = (axis.padded_position(o, tap) for o in (start, start + self.tile - 1))
        return [last - axis.before, axis.before + axis.size - 1 - first]


def worthwhile(layer: Layer, skips: Iterable[Skip]) -> list[Skip]:
    """Those that leave out enough to make up for loops of varying length."""
    steps = prod(layer.in_groups(layer.summed_channels).values())
    each = _COST_IF_DEEP if steps >= _DEEP else _VARYING_LOOP_COST
    return [] if layer.pad_value else [skip for skip in skips if 0 < skip.share * each < 1]


def share_of_taps(skips: Iterable[Skip]) -> float:
    return prod(skip.share for skip in skips)


def taps_inside(skips: Iterable[Skip]) -> list[Index]:
    return [constraint for skip in skips for constraint in skip.constraints]
