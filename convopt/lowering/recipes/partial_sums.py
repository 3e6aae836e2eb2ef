"""Cutting long sums of floats into partial sums, so that their length costs no digits.

for k in 0..6000: C += f(k)    ->    for k_o in 0..3:
                                         tile = 0
                                         for k_i in 0..2000: tile += f(2000 * k_o + k_i)
                                         C += tile

If the partial sums are too many in their turn, they are cut up in the same way.
"""

from collections import Counter
from dataclasses import dataclass

from xdsl.dialects.builtin import f32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from convopt.analysis.accesses import as_load_or_store, loads_and_stores_in
from convopt.analysis.accumulations import Accumulation, accumulation_of
from convopt.analysis.nesting import contains, enclosing_loops, is_defined_in, loops_in, users
from convopt.analysis.ranges import has_symbolic_length, likely_trip_count, max_trip_count
from convopt.dialects.affine import ForOp
from convopt.dialects.conv.plans import GemmPlan, plans_of
from convopt.dialects.index import variables_of
from convopt.dialects.names import walk
from convopt.dialects.types import element_of, lanes_of
from convopt.lowering.accuracy.rounding import LONGEST_PRODUCT_SUM, LONGEST_REDUCTION
from convopt.lowering.recipes.vectors import vectorize
from convopt.multiples import ceil_div
from convopt.schedule import Schedule

# A loop of symbolic length is cut up as if its size were this. The outermost sum of a reduction
# then has room for 32 times as much, before its error reaches the tolerance.
_LARGE_SIZE = LONGEST_REDUCTION**3


@dataclass(frozen=True)
class LongSum:
    accumulator: SSAValue
    lanes: int
    loop: ForOp
    """The innermost loop that makes the sum too long."""
    iterations: int
    """So many of them would not."""


def shorten_long_sums(s: Schedule) -> None:
    depths = [p.depth for p in plans_of(s.function) if isinstance(p, GemmPlan) and p.depth]
    while long := _find_long_sum(s.function, max(min([*depths, LONGEST_PRODUCT_SUM]), 2)):
        accumulator, loop = s.buffer(long.accumulator), s.loop(long.loop)
        if long.iterations > 1 and max_trip_count(loop.op) is None:
            s.split(loop, long.iterations)
        elif long.iterations > 1:
            count = max_trip_count(loop.op) or 1
            s.split(loop, ceil_div(count, ceil_div(count, long.iterations)))
        tile = s.stage(accumulator, loop, partial=True)
        # With constant subscripts, the partial sums stay in registers.
        vectorize(s, s.loop(*tile.loops[-1:]), long.lanes)
        s.unroll(s.loop(*tile.loops), late=True)


def _most_iterations(loop: ForOp) -> int:
    count = max_trip_count(loop)
    return (likely_trip_count(loop, _LARGE_SIZE) if count is None else count) or 1


def _adds_a_tile(update: Accumulation) -> bool:
    owners = (value.owner for value in update.addends)
    loads = [as_load_or_store(op) if isinstance(op, Operation) else None for op in owners]
    return all(load and any(map(accumulation_of, users(load.view))) for load in loads)


def _has_open_totals(totals: SSAValue, loop: ForOp) -> bool:
    """Whether an iteration updates a number of them that depends on a symbolic size."""
    accesses = (access for access in loads_and_stores_in(loop) if access.view is totals)
    used = variables_of(index for access in accesses for index in access.subscripts)
    return any(inner.iv in used and has_symbolic_length(inner) for inner in loops_in(loop)[1:])


def _find_long_sum(function: FuncOp, depth: int) -> LongSum | None:
    updates = [
        (update, store)
        for op in walk(function)
        if (update := accumulation_of(op)) and (store := as_load_or_store(op))
        if update.kind == "add" and element_of(store.value) == f32
    ]
    adding = {op for update, _ in updates for op in (update.load, update.store)}
    # Unrolling leaves several updates of one element side by side.
    copies = Counter((u.store.parent, store.view, store.subscripts) for u, store in updates)
    for update, store in {(u.store.parent, t.view): (u, t) for u, t in updates}.values():
        owners = (update.update, *(value.owner for value in update.addends))
        is_product = any(getattr(op, "name", "").endswith(("fma", "mulf")) for op in owners)
        side_by_side = copies[update.store.parent, store.view, store.subscripts]
        room = (depth if is_product else min(depth, LONGEST_REDUCTION)) // side_by_side
        others = [op for op in users(store.view) if op not in adding]
        for loop in reversed(enclosing_loops(update.store)):
            if is_defined_in(store.view, loop) or any(contains(loop, op) for op in others):
                break
            if any(index.uses(loop.iv) for index in store.subscripts):
                continue
            if (count := _most_iterations(loop)) > max(room, 1):
                if _adds_a_tile(update) and _has_open_totals(store.view, loop):
                    break  # No tile could hold them, and these terms are partial sums already.
                return LongSum(store.view, lanes_of(store.value), loop, room)
            room //= count
    return None
