"""The recipes for ordinary numeric loops: imperfect nests, triangles, and bounds that are symbols.

They take any arithmetic, since they ask only how its accesses move. `ordinary_matcher` chooses.
"""

from collections.abc import Sequence
from math import inf

from convopt.analysis.nesting import unrolled_size
from convopt.analysis.products import is_scalar
from convopt.analysis.ranges import max_trip_count
from convopt.dialects.affine import ForOp
from convopt.passes.loops.hoist import hoistable_elements
from convopt.schedule import Loop, Schedule

JAMMED = 4  # An addition takes up to four cycles, so that many should be under way.
_NARROWEST_VECTOR = 4
_UNROLLED = 8
_MAX_UNROLLED_BODY = 64


def register_tile(
    s: Schedule, inner: Loop, columns: Loop, order: list[Loop], rows: Loop, height: int, lanes: int
) -> None:
    """Hold some rows of several vectors of results in registers for the whole of a sum.

    for i: for k: for j:            for j step 32: for i step 6:
        C[i, j] += f(i, k, j)  ->       for k: tile[0:6, 0:32] += f(i:i+6, k, j:j+32)
    """
    s.reorder(*order)
    panel = lanes * (s.target.registers // 8)
    # A single row of one vector would wait for each addition.
    vectorize_with_tails(s, columns, lanes, [panel] if height > 1 else [panel, 2 * lanes])
    if height > 1:
        s.unroll_jam(rows, height)
    hoist(s, inner)


def stream(s: Schedule, order: list[Loop], rows: Loop, lanes: int) -> None:
    """Run vectors along the last loop of `order`, for several rows at once that share a vector.

    for i: for j:                   for i step 4: for j step 8:
        y[i] += A[i, j] * x[j]  ->      sums[0:4, 0:8] += A[i:i+4, j:j+8] * x[j:j+8]
    """
    s.reorder(*order)
    s.unroll_jam(rows, JAMMED)
    hoist(s, columns := order[-1])
    vectorize_with_tails(s, columns, lanes)


def interleave(s: Schedule, inner: Loop, rows: Loop) -> None:
    """Where each iteration waits for the one before it, run those of several rows side by side."""
    s.unroll_jam(rows, JAMMED)
    hoist(s, inner)


def unroll(s: Schedule, inner: Loop) -> None:
    """What one iteration stores then reaches the next in a register."""
    hoist(s, inner)
    if longest(inner.op) > _UNROLLED and unrolled_size(inner.op) <= _MAX_UNROLLED_BODY:
        s.unroll(inner, _UNROLLED)


def vectorize_with_tails(s: Schedule, loop: Loop, lanes: int, wider: Sequence[int] = ()) -> None:
    """What each width leaves over gets the next: several vectors, then one, then a short one."""
    for width in dict.fromkeys([*wider, lanes, min(lanes, _NARROWEST_VECTOR)]):
        shortest = width if width > lanes else 2
        for rest in s.loop(*(op for op in loop.ops if is_scalar(op) and longest(op) >= shortest)):
            name = rest.name
            # The step would make one vector of a known remainder, and LLVM splits odd ones badly.
            if width > lanes and (rest.op.trip_count or 0) % width:
                s.peel(name, width)
            s.vectorize(name, width)


def hoist(s: Schedule, loop: Loop) -> None:
    s.hoist(s.loop(*(op for op in loop.ops if longest(op) > 1 and hoistable_elements(op))))


def longest(loop: ForOp) -> float:
    """The most iterations that the loop may run."""
    return inf if (count := max_trip_count(loop)) is None else count
