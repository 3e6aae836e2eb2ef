"""The schedule of a nest with no contraction: vectors along what it writes, or what it reduces."""

from math import gcd, inf, lcm, prod

from convopt.analysis.accesses import LoadOrStore, as_load_or_store, loads_and_stores_in
from convopt.analysis.accumulations import accumulation_of
from convopt.analysis.directions import axis_along, is_dense
from convopt.analysis.links import link_of, links_into, loops_by_axis
from convopt.analysis.nesting import (
    contains,
    enclosing_loops,
    is_defined_in,
    is_unrolled,
    loops_in,
    users,
)
from convopt.analysis.ranges import plain_loop, resolve
from convopt.dialects.affine import ForOp
from convopt.dialects.conv import DotOp
from convopt.dialects.index import Division, Index
from convopt.dialects.names import name_of, walk
from convopt.dialects.types import element_bytes, is_vector
from convopt.lowering import cost
from convopt.lowering.recipes.transposing import crossed_loops
from convopt.lowering.recipes.vectors import flatten, vectorize
from convopt.passes.expand_math import EXPANSIONS
from convopt.schedule import Loop, Schedule

_MAX_UNROLLED_WINDOW = 16
# In a reduction or a polynomial each step waits for the last, so several vectors go side by side.
_VECTORS_IN_FLIGHT = 4
_LONGEST_PATTERN = 16  # In vectors. Each is code of its own.
_SHORT_CHAIN = 12  # So few steps overlap with those of the next row.


def inline_producers(s: Schedule, nest: Loop) -> None:
    """What just one load reads is computed there, if it is a copy, or the terms of a reduction."""
    for buffer in s.buffer(*(link.buffer for link in links_into(nest.op))):
        link = link_of(buffer.value)
        if not link or None in loops_by_axis(link.producer, link.buffer):
            continue
        reads = [op for op in users(link.buffer) if contains(link.consumer, op)]
        if len(reads) != 1 or not (read := as_load_or_store(reads[0])):
            continue
        around = enclosing_loops(reads[0])
        is_copy = not any(op.dialect_name() in ("arith", "math") for op in walk(link.producer))
        is_once = {x for x in around if x.trip_count != 1} <= set(map(plain_loop, read.subscripts))
        is_term = is_once and _reduced_loops(link.consumer) and not _reduced_loops(link.producer)
        if (is_copy or is_term) and not any(map(crossed_loops, (link.producer, link.consumer))):
            s.fuse_at(buffer, s.loop(around[-1]))


def vectorize_nest(s: Schedule, nest: Loop) -> None:
    loops = _lane_loops(nest.op, s.target.lanes(4))
    innermost = {
        s.loop(loop): size
        for loop, size in loops.items()
        if not any(other is not loop and contains(loop, other) for other in loops)
    }
    for loop, size in innermost.items():
        if (period := _period(loop.op)) > cost.longest_vector_stride(s.target.lanes(size)):
            loop = s.split(loop, period).inner
        for total in s.buffer(*_totals(loop.op)):
            s.stage(total, loop)
        window, lanes = loops_in(loop.op)[1:], s.target.lanes(size)
        is_short = prod(inner.trip_count or inf for inner in window) <= _MAX_UNROLLED_WINDOW
        if is_short:
            s.unroll(s.loop(*(inner for inner in window if inner.trip_count != 1)), late=True)
        reduced = [] if _has_dots(loop.op) else _reduced_loops(loop.op)
        if loop.op in reduced:
            flatten(s, loop, inf)
            vectorize(s, loop, _width_of_row(loop.op.trip_count or 0, lanes))
        elif (reduced and not is_short) or (
            _has_long_formula(loop.op) and not _irregular_accesses(loop.op)
        ):
            flatten(s, loop, lanes * _VECTORS_IN_FLIGHT)
            _vectorize_widely(s, loop, lanes)
        else:
            flatten(s, loop, lanes)
            vectorize(s, loop, _width_of_pattern(loop.op, lanes), has_strided_scratch=bool(reduced))


def _width_of_row(length: int, lanes: int) -> int:
    """A remainder has its lanes reduced apart. On a short row, narrower vectors cost less."""
    widest = lanes * _VECTORS_IN_FLIGHT
    dividing = gcd(length, widest)
    return dividing if dividing >= lanes and length <= _SHORT_CHAIN * dividing else widest


def _width_of_pattern(loop: ForOp, lanes: int) -> int:
    """A Resize reads `x[2 * i floordiv 3]`. If all vectors start in step, one shuffle serves."""
    periods = [_repeats_after(access, loop) for access in _irregular_accesses(loop)]
    period = lcm(lanes, *periods)  # It is 0 if any of them is.
    width = min(period, loop.trip_count or period)
    return width if lanes < width <= _LONGEST_PATTERN * lanes else lanes


def _repeats_after(access: LoadOrStore, loop: ForOp) -> int:
    """The divisor, if the access is such a read. Otherwise 0."""
    *leading, last = map(resolve, access.subscripts)
    term = (last - last.constant).single_term
    if access.is_write or any(index.uses(loop.iv) for index in leading):
        return 0
    if not isinstance(term, Division) or term.remainder or len(last.variables()) > 1:
        return 0
    return term.divisor if 0 < (term.dividend.slope(loop.iv) or 0) < term.divisor else 0


def _irregular_accesses(loop: ForOp) -> list[LoadOrStore]:
    """Those that may have to run lane by lane, which is very slow on wide vectors."""
    return [
        access
        for access in loads_and_stores_in(loop)
        if not is_dense(access, loop) and any(resolve(i).uses(loop.iv) for i in access.subscripts)
    ]


def _vectorize_widely(s: Schedule, loop: Loop, lanes: int) -> None:
    """Several vectors at once, but a power of two: LLVM would keep any other number as scalars."""
    length, width = loop.op.trip_count or 0, lanes * _VECTORS_IN_FLIGHT
    while width > max(length, lanes):
        width //= 2
    if length % width > lanes:
        tail = s.peel(loop, width)
        loop = s.loop(*(name for name in loop.names if name not in tail.names))
        _vectorize_widely(s, tail, lanes)
    vectorize(s, loop, width)


def _period(loop: ForOp) -> int:
    """After how many iterations a read starts over, as that of a tiled tensor does; or 0."""
    periods = (
        term.divisor
        for access in loads_and_stores_in(loop)
        for index in access.subscripts[-1:]
        if isinstance(term := index.single_term, Division) and term.remainder
        if term.dividend == Index.of(loop.iv) and loop.trip_count
        if loop.trip_count % term.divisor == 0
    )
    return max(periods, default=0)


def _has_long_formula(loop: ForOp) -> bool:
    return any(op.name in EXPANSIONS for op in walk(loop))


def _has_dots(nest: ForOp) -> bool:
    return any(op.name == DotOp.name for op in walk(nest))


def _lane_loops(nest: ForOp, lanes: int) -> dict[ForOp, int]:
    """The loops that write adjacent elements, or failing that read them, with the element size."""
    writing, reading = dict[ForOp, int](), dict[ForOp, int]()
    for op in walk(nest):
        if (access := as_load_or_store(op)) and not is_vector(access.value):
            for loop in enclosing_loops(op):
                # A loop that is marked for unrolling is a side of a register tile.
                is_open = contains(nest, loop) and loop.trip_count != 1 and not is_unrolled(loop)
                if is_open and is_dense(access, loop):
                    (writing if access.is_write else reading)[loop] = element_bytes(access.value)
    reading = {loop: size for loop, size in reading.items() if not _is_recurrence(loop)}
    if _has_dots(nest):  # Their lanes are totals, not terms.
        return {loop: size for loop, size in writing.items() if _groups_follow(loop)}
    return _rows_reduced(nest, writing, reading, lanes) or writing or reading


def _is_recurrence(loop: ForOp) -> bool:
    """Whether each iteration overwrites one element, as in an argmax, and not by accumulating."""
    return any(
        not is_defined_in(store.view, loop) and not any(i.uses(loop.iv) for i in store.subscripts)
        for op in walk(loop)
        if (store := as_load_or_store(op)) and store.is_write and not accumulation_of(op)
    )


def _groups_follow(loop: ForOp) -> bool:
    """Whether `loop` moves the factors of its dot products only along their last axes."""
    groups = (access for access in loads_and_stores_in(loop) if is_vector(access.value))
    moved = (index for group in groups for index in group.subscripts[:-1])
    return not any(index.slope(loop.iv) for index in moved)


def _rows_reduced(
    nest: ForOp, writing: dict[ForOp, int], reading: dict[ForOp, int], lanes: int
) -> dict[ForOp, int]:
    """The loops that reduce adjacent terms, where those of adjacent totals are far apart."""
    return {
        loop: reading[loop]
        for loop in _reduced_loops(nest)
        if loop in reading and (loop.trip_count or inf) > cost.longest_vector_stride(lanes)
        if not any(
            is_dense(access, loop) and is_dense(access, other)
            for access in loads_and_stores_in(loop)
            for other in writing
        )
    }


def _reduced_loops(nest: ForOp) -> list[ForOp]:
    """The loops of which every iteration updates the same total."""
    return [
        loop
        for op in walk(nest)
        if accumulation_of(op) and (total := as_load_or_store(op))
        for loop in enclosing_loops(op)
        if contains(nest, loop) and loop.trip_count != 1 and not is_defined_in(total.view, loop)
        if not any(index.uses(loop.iv) for index in total.subscripts)
    ]


def _totals(loop: ForOp) -> list[str]:
    """The buffers of which each iteration reduces into one element, in a loop of its own."""
    return list(
        dict.fromkeys(
            name_of(transfer.view)
            for op in walk(loop)
            if accumulation_of(op)
            and (transfer := as_load_or_store(op))
            and any(x is not loop and contains(x, op) for x in _reduced_loops(loop))
            and axis_along(transfer, loop) is not None
            and not any(
                index.uses(inner.iv)
                for inner in enclosing_loops(op)[enclosing_loops(op).index(loop) + 1 :]
                if inner.trip_count != 1
                for index in transfer.subscripts
            )
        )
    )
