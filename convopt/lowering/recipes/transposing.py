"""The schedule of a copy that reads along one loop and writes along another."""

from convopt.analysis.directions import runs_along
from convopt.analysis.nesting import loops_in
from convopt.dialects.names import name_of
from convopt.dialects.types import element_bytes
from convopt.lowering.recipes.schedule import Schedule
from convopt.passes.loops.transpose import LoopTranspose, copy_in

_RUN = 16  # So many tiles in a row go on along each line, for the hardware to see a stream.


def transpose_in_tiles(s: Schedule, nest: str) -> None:
    loops = loops_in(s.loop(nest))
    is_perfect = all(outer.statements == [inner] for outer, inner in zip(loops, loops[1:]))
    if not is_perfect or not (copy := copy_in(loops[-1])):
        return
    reading, writing = ([name_of(loop) for loop in loops if runs_along(t, loop)] for t in copy)
    if len(reading) != 1 or len(writing) != 1 or reading == writing:
        return
    short, long = sorted([*reading, *writing], key=s.extent)
    if s.extent(short) < 2:
        return
    others = [name for name in map(name_of, loops) if name not in (short, long)]
    lanes = min(s.target.lanes(element_bytes(copy[0].value)), 16)
    runs = s.split(long, lanes * _RUN)
    along, across = s.split(runs.inner, lanes), s.split(short, lanes)
    s.reorder(*others, runs.outer, across.outer, along.outer, along.inner, across.inner)
    for version in s.versions([across.inner, along.inner]):
        s.apply(LoopTranspose((version(along.inner), version(across.inner)), lanes))
