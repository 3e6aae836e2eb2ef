"""The schedule of a chain of stages, such as a softmax: a band of rows at a time, in the cache.

    for r: top[r] = max(x[r, :])                  for band:
    for r: e[r, :] = exp(x[r, :] - top[r])            for r in band: top[r] = ...
    for r: sum[r] = add(e[r, :])            ->        for r in band: e[r, :] = ...
    for r: y[r, :] = e[r, :] / sum[r]                 ...

The scratch between the stages shrinks to one band, and x comes from memory only once.
"""

from collections.abc import Sequence
from math import prod

from xdsl.ir import SSAValue

from convopt.analysis.accesses import LoadOrStore, allocation_of, loads_and_stores_in
from convopt.analysis.directions import is_adjacent
from convopt.analysis.links import loops_by_axis
from convopt.analysis.nesting import contains, is_defined_in, loops_in, users
from convopt.analysis.products import scalar_nests
from convopt.analysis.ranges import likely_bytes, likely_shape, likely_trip_count, plain_loop
from convopt.dialects.affine import ForOp
from convopt.dialects.index import Index
from convopt.lowering.recipes.elementwise import vectorize_nest
from convopt.lowering.recipes.transposing import transpose_in_tiles
from convopt.schedule import Schedule

_SHORT_RUN = 64  # Scattered runs of 24 elements made a Resize twice as slow, and of 96 did not.


def schedule_bands(s: Schedule) -> None:
    """Leaves the kernel alone if its stages have no rows in common."""
    nests = scalar_nests(s.function)
    loops, scratch, size = _rows_in_common(nests, s.target.l1_bytes // 2)
    if not loops:
        return
    buffers, around, last = s.buffer(*scratch), list(map(s.loop, loops)), s.loop(nests[-1])
    band, fitting = around[-1], s.target.l1_bytes // 2 // size
    inside = [s.loop(loop) for loop in _parallel_loops(last.op) if loop not in loops]
    # Equal bands need one copy of the code.
    if (rows := max(n for n in range(1, max(fitting, 1) + 1) if band.extent % n == 0)) > 1:
        inside.insert(0, s.split(band, rows).inner)
    s.reorder(*around, *(loop for loop in inside if loop.extent > 1))
    for buffer in buffers:
        s.fuse_at(buffer, band)
    for nest in s.loop(*scalar_nests(band.op)):
        if not transpose_in_tiles(s, nest):
            vectorize_nest(s, nest)


def _parallel_loops(nest: ForOp) -> list[ForOp]:
    """Those that run along an axis of the nest's result."""
    along = list(map(plain_loop, _result_of(nest).subscripts))
    return [loop for loop in loops_in(nest) if loop in along]


def _result_of(nest: ForOp) -> LoadOrStore:
    return [access for access in loads_and_stores_in(nest) if access.is_write][-1]


def _rows_in_common(nests: Sequence[ForOp], room: int) -> tuple[list[ForOp], list[SSAValue], int]:
    """Loops of the last nest, the scratch that they cut into rows, and the bytes of one row.

    Loops are taken from the outside in, until a row fits in `room`.
    """
    loops, scratch, count = list[ForOp](), list[SSAValue](), 1
    for loop in _parallel_loops(nests[-1]) if nests[1:] else ():
        if loop.trip_count == 1 or (loops and _bytes(nests, scratch) // count <= room):
            continue
        cut = _cut_by(loop, nests)
        if cut and (not loops or set(cut) == set(scratch)):
            loops, scratch, count = [*loops, loop], cut, count * (likely_trip_count(loop) or 1)
        elif _grows_in_short_runs(nests):
            break  # Bands along a later axis would write most of the bytes in scattered pieces.
    return loops, scratch, max(_bytes(nests, scratch) // count, 1)


def _grows_in_short_runs(nests: Sequence[ForOp]) -> bool:
    """Whether the result is larger than all the scratch, as a Resize's is, and has few channels."""
    *scratch, result = (likely_shape(_result_of(nest).view) for nest in nests)
    return prod(result) > sum(map(prod, scratch)) and result[-1] < _SHORT_RUN


def _bytes(nests: Sequence[ForOp], scratch: Sequence[SSAValue]) -> int:
    """Of the scratch and of the inputs that several nests read. The rest only streams by."""
    views = [view for nest in nests for view in {a.view for a in loads_and_stores_in(nest)}]
    kept = {*scratch, *(v for v in views if views.count(v) > 1 and not allocation_of(v))}
    return sum(likely_bytes(view) for view in kept)


def _cut_by(loop: ForOp, nests: Sequence[ForOp]) -> list[SSAValue]:
    """The scratch of which each iteration of `loop` needs a slice of its own, last first.

    There is none if vectors run along that loop.
    """
    along: dict[ForOp, ForOp] = {nests[-1]: loop}
    accesses = {nest: loads_and_stores_in(nest) for nest in nests}
    cut: list[SSAValue] = []
    for nest in reversed(nests[:-1]):
        written = {a.view for a in accesses[nest] if a.is_write and not is_defined_in(a.view, nest)}
        if len(written) != 1 or not allocation_of(buffer := written.pop()):
            continue
        if not all(any(contains(n, op) for n in nests) for op in users(buffer)):
            continue
        axes = {
            _axis_of(access.subscripts, along.get(reader))
            for reader in nests
            for access in accesses[reader]
            if access.view is buffer and reader is not nest
        }
        axis = axes.pop() if len(axes) == 1 else None
        if axis is not None and (own := loops_by_axis(nest, buffer)[axis]):
            along[nest] = own
            cut.append(buffer)
    largest = (max(accesses[nest], key=lambda a: prod(likely_shape(a.view))) for nest in along)
    return [] if any(map(is_adjacent, largest, along.values())) else cut


def _axis_of(subscripts: Sequence[Index], loop: ForOp | None) -> int | None:
    """The one axis whose subscript uses `loop`, if it is nothing but that loop."""
    using = [axis for axis, index in enumerate(subscripts) if loop and index.uses(loop.iv)]
    return using[0] if len(using) == 1 and plain_loop(subscripts[using[0]]) is loop else None
