"""Keeping memory busy during a contraction, which itself works out of the cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from convopt.analysis.nesting import enclosing_loops
from convopt.analysis.ranges import resolve
from convopt.dialects.names import name_of
from convopt.dialects.types import bytes_of, element_bytes, shape_of
from convopt.lowering.recipes.patterns import loads_and_stores_in
from convopt.lowering.recipes.schedule import Schedule
from convopt.multiples import ceil_div
from convopt.passes.loops.pad_buffer import PadBuffer
from convopt.passes.loops.prefetch import Prefetch
from convopt.passes.loops.prefetch_stream import PrefetchNext, PrefetchSweep
from convopt.target import LINE_BYTES

_PLANE_LEAD = 2
_BURST_LINES = 8  # More requests at once would stall on the core's queue of misses.


@dataclass(frozen=True)
class Stream:
    """A tensor that a layer passes over once, from front to back."""

    buffer: str
    lead: int
    """How many elements beyond its even share a block reaches."""


def stream_weights(s: Schedule, weights: str, per_part: str, step: str) -> None:
    """They are packed in the order of use. `per_part` is the loop that moves on to a new part."""
    if bytes_of(s.buffer(weights)) > 2 * s.target.l1_bytes:
        s.apply(PrefetchNext(weights, per_part, step))


def stream_activations(s: Schedule, streams: Sequence[Stream], block: str, step: str) -> None:
    """Fetch what the next block reads and writes."""
    loops = [name_of(loop) for loop in enclosing_loops(s.loop(step))] + [step]
    depth = loops.index(block) + 1
    blocks = prod(map(s.extent, loops[:depth]))
    for stream in streams:
        buffer = s.buffer(stream.buffer)
        size = bytes_of(buffer)
        if size < s.target.l2_bytes // 2 or size // blocks > s.target.l2_bytes // 2:
            continue
        lines = ceil_div(size // blocks, LINE_BYTES)
        for inner in loops[depth:]:
            if (lines := ceil_div(lines, s.extent(inner))) <= _BURST_LINES:
                lead = stream.lead + prod(shape_of(buffer)) // blocks
                s.apply(PrefetchSweep(stream.buffer, block, inner, lead))
                break


def stream_planes(s: Schedule, columns: str) -> None:
    """Each iteration moves on a little in many planes: more than the hardware can follow."""
    loop = s.loop(columns)
    moving = [
        t.view
        for t in loads_and_stores_in(loop)
        if any(resolve(i).uses(loop.iv) for i in t.subscripts[-1:])
    ]
    large = [view for view in dict.fromkeys(moving) if bytes_of(view) > s.target.l2_bytes]
    for name in list(map(name_of, large)) if s.extent(columns) > _PLANE_LEAD else ():
        s.apply(Prefetch(name, columns, _PLANE_LEAD, locality=2))


def stream_bands(s: Schedule, image: str, channels: str) -> None:
    """A band is a short stretch of each plane, which ends before the hardware has caught on."""
    is_large = bytes_of(s.buffer(image)) > s.target.l2_bytes
    if is_large and s.extent(channels) > _PLANE_LEAD:
        s.apply(Prefetch(image, channels, _PLANE_LEAD))


def spread_over_cache(s: Schedule, buffer: str, axis: int) -> None:
    """A transform visits all of the axes before `axis` at once. They must not share cache sets."""
    shape, size = shape_of(s.buffer(buffer)), element_bytes(s.buffer(buffer))
    if prod(shape[axis:]) * size % (16 * LINE_BYTES):
        return
    if prod(shape[axis:-1]) % 16:
        s.apply(PadBuffer(buffer, len(shape) - 1, LINE_BYTES // size))
    else:
        s.apply(PadBuffer(buffer, axis, 1))
