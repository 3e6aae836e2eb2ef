"""Vectorizing a loop as every recipe wants it: borders apart, and short strides read whole."""

from math import prod

from convopt.analysis.accesses import loads_and_stores_in
from convopt.analysis.directions import is_adjacent, is_dense
from convopt.analysis.nesting import enclosing_loops
from convopt.analysis.ranges import interval, resolve
from convopt.dialects.affine import ForOp, IfOp
from convopt.dialects.index import Index
from convopt.dialects.names import walk
from convopt.dialects.types import is_vector
from convopt.lowering import cost
from convopt.multiples import ceil_div
from convopt.passes.loops.flatten import can_flatten
from convopt.schedule import Loop, Schedule


def vectorize(s: Schedule, loops: Loop, width: int, has_strided_scratch: bool = False) -> None:
    """Scratch is read with its gaps only on request: that costs a proof of its initialisation."""
    for loop in loops if width > 1 else ():
        # Where a condition changes, as at a border, the lanes would have to run one by one.
        if (border := _first_border(loop.op)) is not None:
            s.peel(loop, at=border)
            vectorize(s, loop, width, has_strided_scratch)
        elif loop.extent > 1 and loop.op.statements:
            s.vectorize(loop, width, _short_stride(s, loop.op, width, has_strided_scratch))


def flatten(s: Schedule, loop: Loop, lanes: float) -> None:
    """Merge `loop` with those around it, until it has a whole number of vectors."""
    band = [loop.op]
    for outer in reversed(enclosing_loops(loop.op)):
        if prod(x.trip_count or 0 for x in band) % lanes == 0 or not can_flatten([outer, *band]):
            break
        band.insert(0, outer)
    while band[1:] and band[0].trip_count == 1:
        del band[0]
    accesses = loads_and_stores_in(loop.op)
    is_hidden = any(is_dense(a, loop.op) and not is_adjacent(a, loop.op) for a in accesses)
    if band[1:] or (is_hidden and can_flatten(band)):
        s.flatten(*map(s.loop, band[:-1]), loop)


def _first_border(loop: ForOp) -> int | None:
    """The first iteration in which a condition on this loop starts or ceases to be sure."""
    if loop.trip_count is None or loop.stride != 1 or not loop.lower[0].is_constant:
        return None
    indices = [c.index for op in walk(loop) if isinstance(op, IfOp) for c in op.conditions]
    borders: list[int] = []
    for index in indices:
        rest = interval(index - Index.of(loop.iv) * (slope := index.slope(loop.iv) or 0))
        # Other loops may move the border by less than one iteration, as a stride's phases do.
        if rest.high - rest.low < abs(slope):
            least = int(rest.low)
            borders.append(ceil_div(-least, slope) if slope > 0 else least // -slope + 1)
    start = loop.lower[0].constant
    return min((b for b in borders if start < b < start + loop.trip_count), default=None)


def _short_stride(s: Schedule, loop: ForOp, width: int, in_scratch: bool) -> int | None:
    """The longest stride of the loads that are best made with their gaps."""
    strides: list[int] = []
    for load in loads_and_stores_in(loop):
        if load.is_write or not load.subscripts or is_vector(load.value):
            continue
        stride = resolve(load.subscripts[-1]).slope(loop.iv) or 0
        if 1 < stride <= cost.longest_vector_stride(width):
            if load.view not in s.function.args and not in_scratch:
                return None
            strides.append(stride)
    return max(strides, default=None)
