"""The schedule of a copy that reads along one loop and writes along another."""

from convopt.analysis.directions import runs_along
from convopt.analysis.nesting import loops_in
from convopt.dialects.types import element_bytes
from convopt.passes.loops.transpose import copy_in
from convopt.schedule import Loop, Schedule

_RUN = 16  # So many tiles in a row go on along each line, for the hardware to see a stream.


def transpose_in_tiles(s: Schedule, nest: Loop) -> bool:
    """Returns whether the nest is such a copy."""
    loops = loops_in(nest.op)
    is_perfect = all(outer.statements == [inner] for outer, inner in zip(loops, loops[1:]))
    if not is_perfect or not (copy := copy_in(loops[-1])):
        return False
    reading, writing = ([loop for loop in loops if runs_along(access, loop)] for access in copy)
    if len(reading) != 1 or len(writing) != 1 or reading == writing:
        return False
    short, long = sorted(map(s.loop, reading + writing), key=lambda loop: loop.extent)
    if short.extent < 2:
        return False
    others = [s.loop(loop) for loop in loops if loop not in reading + writing]
    lanes = min(s.target.lanes(element_bytes(copy[0].value)), 16)
    runs = s.split(long, lanes * _RUN)
    along, across = s.split(runs.inner, lanes), s.split(short, lanes)
    s.reorder(*others, runs.outer, across.outer, along.outer, along.inner, across.inner)
    s.peel_partial_tiles(across.inner, along.inner)
    s.transpose(along.inner, across.inner, lanes)
    return True
