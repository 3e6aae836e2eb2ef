"""`loop-unroll-jam`: unroll a loop, and fuse the copies of the loops inside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

from xdsl.ir import Block, Operation, SSAValue

from convopt.analysis.dependences import Dependences, Event, Time
from convopt.analysis.nesting import is_defined_in, loops_in
from convopt.analysis.ranges import loop_of, range_of
from convopt.dialects.affine import ApplyOp, Condition, ForOp
from convopt.dialects.index import Index
from convopt.dialects.names import name_of
from convopt.errors import Error
from convopt.ir.editing import (
    Namer,
    bound_constraints,
    clone,
    emit,
    erase,
    guard,
    insert_before,
    iteration_number,
    normalize,
)
from convopt.ir.lookup import Names
from convopt.ir.privatization import privatize
from convopt.ir.simplification import share_repeated_values, simplify
from convopt.passes.loops.peel import peel_remainder, useful_factor, with_one_start
from convopt.passes.loops.unroll import require_modest_growth
from convopt.passes.step import Step, require_at_least

Values = dict[SSAValue, SSAValue]


def unroll_jam(loop: ForOp, factor: int) -> None:
    """Run `factor` iterations together, inside one copy of the inner loops.

        for i in 0..5:            for i in 0..4 step 2:
            for j:          ->        for j: body(i, j); body(i + 1, j)
                body(i, j)        for i_t in 4..5: ...

    Legal if no dependence between those iterations goes backwards in an inner loop. An inner loop
    whose bounds depend on `loop` is copied like any other statement, unless there is no other to
    fuse: then it gets the widest bounds, and its body a condition. A loop under a condition is
    copied, not jammed.
    """
    require_at_least(2, "factor", factor, loop)
    privatize(loop)
    simplify(loop)
    factor = useful_factor(loop, factor)
    require_modest_growth(loop, factor)
    inner_loops = [op for op in loop.statements if isinstance(op, ForOp)]
    if inner_loops and not any(_is_shared(inner, loop) for inner in inner_loops):
        for inner in inner_loops:
            _make_shared(inner, loop)
    for version in with_one_start(loop):
        _unroll_jam_from_start(version, factor)


def _unroll_jam_from_start(loop: ForOp, factor: int) -> None:
    # Peeling simplifies inner bounds, so it comes before the test that depends on them.
    peel_remainder(loop, factor)
    name, dependences, number = name_of(loop), Dependences(loop), iteration_number(loop)

    def new_time(event: Event) -> Time:
        depth = 1
        while depth < len(event.path) and _is_shared(event.path[depth], loop):
            depth += 1
        first = [*event.path, event.access.op][depth]
        while first.prev_op is not None and not _is_shared(first.prev_op, loop):
            first = first.prev_op
        return [
            number // factor,
            *event.time[2 : 2 * depth],
            Index(dependences.place[first]),
            number,
        ]

    if dependence := dependences.find_reversed(new_time):
        raise dependence.refusal(f"cannot unroll and jam %{name}", loop)
    jammed = ForOp.get(name, loop.lower, loop.upper, loop.stride * factor)
    jammed.attributes.update(loop.attributes)
    fresh = Namer(loop)
    insert_before(loop, jammed)
    copies = [
        {loop.iv: emit(jammed.terminator, ApplyOp.get(Index.of(jammed.iv) + copy * loop.stride))}
        for copy in range(factor)
    ]
    _jam(loop.block, jammed.terminator, copies, loop, fresh)
    erase(loop)
    simplify(jammed)
    for inner in loops_in(jammed):
        share_repeated_values(inner.block)


def _is_shared(op: Operation, loop: ForOp) -> bool:
    """Whether `op` is a loop with the same iterations in every iteration of `loop`."""
    return isinstance(op, ForOp) and all(_is_fixed(bound, loop) for bound in op.get_indices())


def _is_fixed(bound: Index, loop: ForOp) -> bool:
    return all(
        variable is not loop.iv and (loop_of(variable) or not is_defined_in(variable, loop))
        for variable in bound.variables()
    )


def _make_shared(inner: ForOp, loop: ForOp) -> None:
    """Give `inner` bounds that do not depend on `loop`, and guard its body by the old ones."""
    privatize(inner)
    normalize(inner)
    span = range_of(inner.iv)
    sides = [[b for b in side if _is_fixed(b, loop)] for side in (inner.lower, inner.upper)]
    for side, end in zip(sides, (span.low, span.high + 1)):
        side += [] if abs(end) == inf else [Index(int(end))]
    if not all(sides):
        raise Error(
            f"cannot unroll and jam %{name_of(loop)}: "
            f"the bounds of %{name_of(inner)} depend on it, and have no limit",
            inner,
        )
    inside = bound_constraints(Index.of(inner.iv), inner.lower, inner.upper)
    guard(list(map(Condition, inside)), inner.statements, inner.terminator)
    inner.set_bounds(sides[0], sides[1])
    simplify(inner)


def _jam(block: Block, end: Operation, copies: Sequence[Values], loop: ForOp, fresh: Namer) -> None:
    run: list[Operation] = []
    for op in block.ops:
        if op is not block.last_op and not _is_shared(op, loop):
            run.append(op)
            continue
        for number, values in enumerate(copies):
            for statement in run:
                insert_before(end, copy := clone(statement, values))
                if number:
                    fresh.rename_copy(copy, str(number))
        run = []
        if isinstance(op, ForOp):
            _jam_loop(op, end, copies, loop, fresh)


def _jam_loop(
    op: ForOp, end: Operation, copies: Sequence[Values], loop: ForOp, fresh: Namer
) -> None:
    def copied(originals: Sequence[SSAValue]) -> list[SSAValue]:
        return [values.get(value, value) for values in copies for value in originals]

    renamed = {old: Index.of(new) for old, new in copies[0].items()}
    lower, upper = ([bound.substitute(renamed) for bound in side] for side in (op.lower, op.upper))
    shared = ForOp.get(name_of(op), lower, upper, op.stride, copied(op.inits))
    shared.location = op.location
    insert_before(end, shared)
    arguments, results = iter(shared.block.args[1:]), iter(shared.results)
    for values in copies:
        values[op.iv] = shared.iv
        values.update(zip(op.block.args[1:], arguments))
        values.update(zip(op.results, results))
    _jam(op.block, shared.terminator, copies, loop, fresh)
    shared.terminator.operands = copied(op.terminator.operands)


@dataclass(frozen=True)
class LoopUnrollJam(Step):
    """Unroll `loop` by `factor`, and fuse the copies of the loops inside it."""

    name = "loop-unroll-jam"

    loop: str
    factor: int

    def rewrite(self, names: Names) -> None:
        unroll_jam(names.loop(self.loop), self.factor)
