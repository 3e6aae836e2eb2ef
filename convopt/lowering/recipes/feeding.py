"""Preparing an operand of a contraction, a block at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from convopt.analysis.nesting import loops_in
from convopt.dialects.names import name_of
from convopt.dialects.types import element_bytes, shape_of
from convopt.lowering.recipes.patterns import Link, loops_by_axis, mixed_axes
from convopt.lowering.recipes.schedule import Schedule
from convopt.lowering.recipes.streaming import spread_over_cache


@dataclass(frozen=True)
class Feeding:
    """A gather, and perhaps transforms of what it gathers."""

    buffers: Sequence[str]
    """Last first: the left operand, down to the gathered one."""
    outside: Sequence[str]
    """The last nest's loops over tiles, down to the one that becomes the lanes."""
    inside: Sequence[str]
    """Its loops within a tile."""
    lines: Sequence[str]
    """The first transform's loops within a tile. Each iteration transforms one line."""
    gathering: Sequence[str]

    @staticmethod
    def of(links: Sequence[Link]) -> Feeding:
        mixed = mixed_axes(links)

        def loops(link: Link, within: bool) -> list[str]:
            by_axis = enumerate(loops_by_axis(link.producer, link.buffer))
            return [name_of(loop) for axis, loop in by_axis if loop and (axis in mixed) == within]

        return Feeding(
            buffers=[name_of(link.buffer) for link in links],
            outside=loops(links[0], within=False),
            inside=loops(links[0], within=True),
            lines=loops(links[-2], within=True) if mixed and len(links) > 1 else [],
            gathering=[name_of(loop) for loop in loops_in(links[-1].producer)],
        )


def feed(s: Schedule, feeding: Feeding, block: str) -> None:
    operand, *earlier = feeding.buffers
    lane, lanes = feeding.outside[-1], s.target.lanes(element_bytes(s.buffer(operand)))
    if earlier:
        # A tile goes through all transforms in one lane, and a line is gathered into registers.
        s.reorder(*feeding.outside, *feeding.inside)
        for buffer in earlier[:-1]:
            s.fuse_at(buffer, lane)
        s.fuse_at(earlier[-1], s.existing(lane, *feeding.lines)[-1])
    s.fuse_at(operand, block)
    if earlier:
        spread_over_cache(s, operand, len(shape_of(s.buffer(operand))) - len(feeding.outside))
    for loop in s.existing(lane):
        s.vectorize(loop, lanes, unrolling=feeding.gathering if earlier else ())
