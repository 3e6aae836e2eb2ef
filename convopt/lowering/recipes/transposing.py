"""The schedule of a copy that reads along one loop and writes along another."""

from convopt.analysis.accesses import loads_and_stores_in
from convopt.analysis.directions import runs_along
from convopt.analysis.nesting import enclosing_loops, loops_in
from convopt.analysis.ranges import extent_of, sizes_in
from convopt.dialects.affine import ForOp
from convopt.dialects.types import bytes_of, element_bytes
from convopt.lowering.recipes.vectors import flatten
from convopt.passes.loops.transpose import copy_in
from convopt.schedule import Loop, Schedule
from convopt.target import Target

_RUN = 16  # So many tiles in a row go on along each line, for the hardware to see a stream.


def crossed_loops(nest: ForOp) -> list[ForOp]:
    """The loop that reads and the one that writes, if the nest is such a copy."""
    loops = loops_in(nest)
    is_perfect = all(outer.statements == [inner] for outer, inner in zip(loops, loops[1:]))
    if not is_perfect or not (copy := copy_in(loops[-1])):
        return []
    reading, writing = ([loop for loop in loops if runs_along(access, loop)] for access in copy)
    is_crossed = len(reading) == len(writing) == 1 and reading != writing
    return reading + writing if is_crossed and min(map(extent_of, reading + writing)) > 1 else []


def is_wide_transposition(nest: ForOp, target: Target) -> bool:
    """Whether it is such a copy, of no element twice, and fills the vectors on both sides."""
    if not (crossed := crossed_loops(nest)):
        return False
    load, store = loads_and_stores_in(nest)
    is_wide = min(map(extent_of, crossed)) >= target.lanes(4)
    return is_wide and bytes_of(store.view) <= bytes_of(load.view)


def transpose_in_tiles(s: Schedule, nest: Loop) -> bool:
    """Returns whether the nest is such a copy."""
    if not (crossed := crossed_loops(nest.op)):
        return False
    lanes = min(s.target.lanes(element_bytes(loads_and_stores_in(nest.op)[0].value)), 16)
    sides = list(map(s.loop, crossed))
    for side in sides:
        flatten(s, side, lanes)
    short, long = sorted(sides, key=lambda loop: loop.extent)
    others = [s.loop(loop) for loop in loops_in(nest.op) if loop not in (short.op, long.op)]
    runs = s.split(long, lanes * _RUN)
    along, across = s.split(runs.inner, lanes), s.split(short, lanes)
    s.reorder(*others, runs.outer, across.outer, along.outer, along.inner, across.inner)
    s.peel_partial_tiles(across.inner, along.inner)
    transpose_whole_tiles(s, across.inner, lanes)
    return True


def transpose_whole_tiles(s: Schedule, inner: Loop, lanes: int) -> None:
    """`inner` and the loop around it are a tile. One that a symbolic size cuts short stays."""
    for copy in inner:
        outer = enclosing_loops(copy.op)[-1]
        if not any(map(_is_cut_by_size, (outer, copy.op))):
            s.transpose(s.loop(outer), copy, lanes)


def _is_cut_by_size(loop: ForOp) -> bool:
    """Within such a last tile, the other side has not been peeled either."""
    around = (x for x in enclosing_loops(loop) if loop.trip_count is None)
    return any(map(sizes_in, (loop, *around)))
