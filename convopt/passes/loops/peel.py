"""`loop-peel`: give a loop's last iterations a loop of their own."""

from collections.abc import Sequence
from dataclasses import dataclass

from convopt.analysis.nesting import is_defined_in, loops_in
from convopt.analysis.polyhedra import exact_intervals
from convopt.analysis.ranges import has_symbols, interval, max_trip_count
from convopt.dialects.affine import Condition, ForOp, IfOp, YieldOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.errors import Error
from convopt.ir.editing import (
    Namer,
    clone,
    insert_after,
    insert_before,
    normalize,
    replace,
)
from convopt.ir.lookup import Names
from convopt.ir.simplification import prune, simplify, tighten_bounds
from convopt.passes.step import Step, require_at_least


@dataclass(frozen=True)
class Peeled:
    tail: ForOp
    names: dict[str, str]
    """The name of each copied loop and buffer, by the name of its original."""


def peel(loop: ForOp, factor: int | None = None, inner: ForOp | None = None) -> Peeled | None:
    """Cut the loop's range in two.

    Always legal, since the order of iterations is kept; it fails if there is nothing to peel. With
    a `factor`, the first loop runs a multiple of that many times:

        for i in 0..10      ->      for i in 0..8;  for i_t in 8..10

    With none, the first loop has the full tiles, so that a loop inside it loses its `min`. That is
    `inner`, or else the first one that is cut short:

        for o in 0..3:                          for o in 0..2:   for i in 0..4
            for i in 0..min(4, 10 - 4 * o)  ->  for o_t in 2..3: for i_t in 0..2

    Bounds can look as if a tile were partial when none is. Then there is no second loop.
    """
    if factor is None:
        if loop.stride > 1:
            normalize(loop)
        simplify(loop)
        if (end := end_of_full_tiles(loop, [inner] if inner else loops_in(loop))) is None:
            raise Error(
                f"no loop in %{name_of(loop)} is cut short in its last iterations; "
                "give a factor to peel a remainder",
                loop,
            )
        peeled = _cut_range(loop, [end])
        if exact_intervals(peeled.tail.terminator, []) is not None:
            return peeled
        replace(peeled.tail, peeled.tail.inits)
        return None
    require_at_least(1, "factor", factor, loop)
    if inner is not None:
        raise Error("give a factor or an inner loop to peel by, not both", loop)
    simplify(loop)
    if tails := [p for part in with_one_start(loop) if (p := peel_remainder(part, factor))]:
        return tails[0]
    raise Error(f"%{name_of(loop)} runs a multiple of {factor} times: there is no remainder", loop)


def peel_at(loop: ForOp, position: int) -> Peeled:
    """Cut the range where the induction variable reaches `position`.

    With `at`, the second loop starts at that value. The loop needs a step of 1:

        for i in 0..10: if i >= 2: body(i)  ->  for i in 0..2: nothing;  for i_t in 2..10: body(i_t)
    """
    simplify(loop)
    span = interval(Index.of(loop.iv))
    if loop.stride != 1 or not span.low < position <= span.high:
        raise Error(
            f"cannot peel %{name_of(loop)} at {position}: it needs a step of 1, and iterations "
            "on both sides",
            loop,
        )
    return _cut_range(loop, [Index(position)])


def useful_factor(loop: ForOp, factor: int) -> int:
    """Cut `factor` to the loop's length: a larger one would leave all work to the remainder."""
    if (count := max_trip_count(loop)) == 0:
        raise Error(f"%{name_of(loop)} never runs, so it has no iterations to group", loop)
    return factor if count is None else min(factor, max(count, 2))


def with_one_start(loop: ForOp) -> list[ForOp]:
    """One version of the loop for each lower bound, since counting iterations needs a start.

    for i in max(a, b)..n      ->      if a >= b: for i in a..n
                                       else:      for i_alt in b..n
    """
    first, *others = loop.lower
    if not others:
        return [loop]
    other = clone(loop, {})
    Namer(loop).rename_copy(other, "alt")
    ends = [YieldOp.get(*version.results) for version in (loop, other)]
    choice = IfOp.get([Condition(first - bound) for bound in others], ends[:1], ends[1:])
    insert_before(loop, choice)
    for result, chosen in zip(loop.results, choice.results):
        result.replace_uses_with_if(chosen, lambda use: use.operation is not ends[0])
    for version, lower, end in zip((loop, other), ([first], others), ends):
        insert_before(end, version)
        version.set_bounds(lower, version.upper)
    # The remainder of `0..n` has its second start only for a negative `n`, and then does not run.
    if has_symbols(other) and exact_intervals(other.terminator, []) is None:
        replace(other, other.inits)
        return [loop]
    return [loop, *with_one_start(other)]


def peel_remainder(loop: ForOp, factor: int) -> Peeled | None:
    """Make the trip count a multiple of `factor`. None if it is one already."""
    (start,), unit = loop.lower, loop.stride
    counts = [(end - start).ceildiv(unit) for end in loop.upper]
    if loop.trip_count is not None:
        counts = [Index(loop.trip_count)]
    if all(count % factor == 0 for count in counts):
        return None
    ends = [start + count // factor * (factor * unit) for count in counts]
    if len(ends) == 1:
        return _cut_range(loop, ends)
    # The tail would start at a minimum, which no lower bound can say. So it skips what is done.
    return _cut_range_by_condition(loop, ends)


def end_of_full_tiles(loop: ForOp, candidates: Sequence[ForOp]) -> Index | None:
    """The first iteration in which one of the candidates inside `loop` is cut short, if any is."""
    for inner in (inner for inner in candidates if is_defined_in(inner.iv, loop)):
        for full in inner.upper:
            for constraint in (bound - full for bound in inner.upper):
                slope = constraint.slope(loop.iv)
                rest = constraint - Index.of(loop.iv) * (slope or 0)
                is_outer = not any(is_defined_in(variable, loop) for variable in rest.variables())
                if slope and slope < 0 and is_outer and interval(constraint).low < 0:
                    return rest // -slope + 1
    return None


def _copy_after(loop: ForOp) -> Peeled:
    fresh = Namer(loop)
    tail = clone(loop, {})
    names = fresh.rename_copy(tail, "t")
    insert_after(loop, tail)
    first_init = len(tail.operands) - len(loop.results)
    for position, (result, final) in enumerate(zip(loop.results, tail.results)):
        result.replace_all_uses_with(final)
        tail.operands[first_init + position] = result
    return Peeled(tail, names)


def _cut_range(loop: ForOp, ends: list[Index]) -> Peeled:
    peeled = _copy_after(loop)
    peeled.tail.set_bounds([*ends, *loop.lower], loop.upper)
    loop.set_bounds(loop.lower, [*ends, *loop.upper])
    for part in (loop, peeled.tail):
        prune(part)
        tighten_bounds(part)
        prune(part)
    return peeled


def _cut_range_by_condition(loop: ForOp, ends: list[Index]) -> Peeled:
    peeled = _copy_after(loop)
    tail = peeled.tail
    is_done = [Condition(end - 1 - Index.of(tail.iv)) for end in ends]
    carried, yielded = tail.block.args[1:], list(tail.terminator.operands)
    statements = tail.statements
    guard = IfOp.get(is_done, [YieldOp.get(*carried)], [YieldOp.get(*yielded)])
    insert_before(tail.terminator, guard)
    insert_before(list(guard.else_region.ops)[-1], *statements)
    tail.terminator.operands = guard.results
    loop.set_bounds(loop.lower, ends)
    simplify(loop, tail)
    return peeled


@dataclass(frozen=True)
class LoopPeel(Step):
    """Move `loop`'s partial tiles, its remainder by `factor`, or all from `at` on into LOOP_t."""

    name = "loop-peel"

    loop: str
    factor: int | None = None
    inner: str | None = None
    at: int | None = None

    def rewrite(self, names: Names) -> Peeled | None:
        if self.at is not None:
            if (self.factor, self.inner) != (None, None):
                raise Error("with `at`, give no factor and no inner loop", names.loop(self.loop))
            return peel_at(names.loop(self.loop), self.at)
        inner = None if self.inner is None else names.loop(self.inner)
        return peel(names.loop(self.loop), self.factor, inner)
