"""`loop-fuse`: two sibling loops into one."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import Operation

from convopt.analysis.dependences import BrokenDependence, Dependences, Event, Time
from convopt.analysis.nesting import contains, free_values
from convopt.analysis.ranges import interval, is_symbol
from convopt.dialects.affine import Condition, ForOp, MaxOp, MinOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.errors import Error
from convopt.ir.editing import (
    block_of,
    bound_constraints,
    emit,
    erase,
    guard,
    insert_after,
    insert_before,
    normalize,
)
from convopt.ir.lookup import Names
from convopt.ir.privatization import privatize
from convopt.ir.simplification import simplify
from convopt.passes.step import Step


def fuse(first: ForOp, second: ForOp) -> ForOp:
    """Run the bodies of two loops of one block in one loop, which keeps the earlier one's name.

        for i: a(i)       ->       for i: a(i); b(i)
        for j: b(j)

    Iterations with equal induction variables are paired. Where the bounds differ the loop covers
    both ranges, and each body gets a condition. Legal if no `b(j)` depends on an `a(i)` with
    `i > j`, and the code between the loops can move out of the way.
    """
    refusal = f"cannot fuse %{name_of(first)} and %{name_of(second)}"
    if first.parent is not second.parent:
        raise Error(
            f"{refusal}: they are not in the same block; fuse the loops around them first", first
        )
    if second.is_before_in_block(first):
        first, second = second, first
    privatize(first)
    privatize(second)
    simplify(first, second)
    _make_adjacent(first, second, refusal)
    if not _are_in_step(first, second):
        normalize(first)
        normalize(second)

    def new_time(event: Event) -> Time:
        return [event.time[1], event.time[0]]

    if dependence := Dependences(first, second).find_reversed(new_time):
        shift = f"loop-shift{{loop={name_of(second)} offset=N}}"
        hint = f"{shift} makes %{name_of(second)} lag behind %{name_of(first)}"
        notes = [*dependence.refusal(refusal, first).notes, hint]
        raise BrokenDependence(dependence, refusal, first, notes)
    lower = _outermost(first.lower, second.lower, -1, refusal, first)
    upper = _outermost(first.upper, second.upper, 1, refusal, first)
    for loop in (first, second):
        own_lower = [bound for bound in loop.lower if bound not in lower]
        own_upper = [bound for bound in loop.upper if bound not in upper]
        if inside := bound_constraints(Index.of(loop.iv), own_lower, own_upper):
            guard(list(map(Condition, inside)), loop.statements, loop.terminator)
    insert_before(first.terminator, *second.statements)
    second.iv.replace_all_uses_with(first.iv)
    erase(second)
    first.set_bounds(lower, upper)
    simplify(first)
    return first


def _are_in_step(first: ForOp, second: ForOp) -> bool:
    """Whether one loop can visit the iterations of both, from one of their starts."""
    if first.stride != second.stride:
        return False
    gaps = [a - b for a in first.lower for b in second.lower]
    is_aligned = all(gap.is_constant and gap % first.stride == 0 for gap in gaps)
    return first.stride == 1 or first.lower == second.lower or is_aligned


def _outermost(
    first: Sequence[Index], second: Sequence[Index], sign: int, refusal: str, at: Operation
) -> list[Index]:
    """Bounds that cover the ranges of both loops: upper ones if `sign` is 1, lower ones if -1."""

    def holds(bound: Index, others: Sequence[Index]) -> bool:
        return any(interval((bound - other) * sign).low >= 0 for other in others)

    bounds = [b for b in first if holds(b, second)] + [b for b in second if holds(b, first)]
    if bounds:
        return list(dict.fromkeys(bounds))
    limit = max(min(interval(bound * sign).high for bound in side) for side in (first, second))
    if limit != float("inf"):
        return [Index(int(limit) * sign)]
    fixed = [[b for b in side if all(map(is_symbol, b.variables()))] for side in (first, second)]
    if not all(fixed):
        raise Error(f"{refusal}: no bound is known to hold both ranges", at)
    return [Index.of(emit(at, (MaxOp if sign > 0 else MinOp).get(fixed[0][0], fixed[1][0])))]


def _make_adjacent(first: ForOp, second: ForOp, refusal: str) -> None:
    """Move each op between the loops above the first, or failing that below the second."""
    ops = list(block_of(first).ops)
    staying: list[Operation] = [first]
    for op in ops[ops.index(first) + 1 : ops.index(second)]:
        if _obstacle(staying, op, refusal) is None:
            insert_before(first, op)
        else:
            staying.append(op)
    if error := _obstacle(staying[1:], second, refusal):
        raise error
    second.detach()
    insert_after(first, second)


def _obstacle(passed: Sequence[Operation], op: Operation, refusal: str) -> Error | None:
    """Why `op` cannot move above the ops `passed`."""
    if not passed:
        return None
    message = f"{refusal}: the code between them has to stay there"
    if any(value.owner in passed for value in free_values(op)):
        return Error(message, passed[0])
    dependence = Dependences(*passed, op).find_reversed(
        lambda event: [Index(0 if contains(op, event.access.op) else 1)], reassociate=False
    )
    return dependence.refusal(message, passed[0]) if dependence else None


@dataclass(frozen=True)
class LoopFuse(Step):
    """Merge two `loops` of one block. The earlier one's name is kept."""

    name = "loop-fuse"

    loops: tuple[str, ...]

    def rewrite(self, names: Names) -> ForOp:
        return fuse(*self.two_loops(names, self.loops))
