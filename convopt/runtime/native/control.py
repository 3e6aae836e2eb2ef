"""Loops and branches as LLVM blocks and phis."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from convopt.multiples import ceil_div
from convopt.runtime.native.types import INDEX, Value

Body = Callable[[Value, Sequence[Value]], Sequence[Value]]

_MAX_WEIGHT = 1 << 20  # A branch weight has 32 bits.


def emit_loop(
    builder: Any,
    bounds: tuple[Value, Value, int],
    inits: Sequence[Value],
    body: Body,
    unroll: bool = False,
) -> list[Value]:
    """`body` takes the induction variable and the carried values, and gives their next values."""
    lower, upper, step = bounds
    if (count := _trip_count(*bounds)) == 1:
        return list(body(lower, inits))
    before, inside = builder.block, builder.append_basic_block("loop")
    builder.position_at_end(inside)
    iv, *carried = phis = [builder.phi(value.type) for value in (lower, *inits)]
    yielded = body(iv, carried)
    following = builder.add(iv, INDEX(step), flags=["nsw"])
    latch, after = builder.block, builder.append_basic_block("done")
    back_edge = builder.cbranch(builder.icmp_signed("<", following, upper), inside, after)
    if unroll:
        back_edge.set_metadata("llvm.loop", _unroll_hint(builder.module))
    for phi, first, later in zip(phis, (lower, *inits), (following, *yielded)):
        phi.add_incoming(first, before)
        phi.add_incoming(later, latch)
    builder.position_at_end(before)
    if count:
        # LLVM would guess 32 iterations for every loop, and so spill registers in a long sum to
        # spare a short nest that is deeper.
        back_edge.set_weights([min(count - 1, _MAX_WEIGHT), 1])
        builder.branch(inside)
        builder.position_at_end(after)
        return list(yielded)
    builder.cbranch(builder.icmp_signed("<", lower, upper), inside, after)
    builder.position_at_end(after)
    return _merge(builder, [(before, inits), (latch, yielded)])


def emit_copies_until(
    builder: Any, bounds: tuple[Value, Value, int], stop: Value, body: Body
) -> None:
    """An unrolled loop with constant `bounds`, which is left early at `stop`, their end at most.

    The copies that run follow one another with no jump, and one jump skips all the others.
    """
    lower, after = bounds[0], builder.append_basic_block("stopped")

    def squared_distance(position: Value) -> Value:
        return builder.mul(distance := builder.sub(position, lower), distance)

    # LLVM would merge a plain comparison into the loop's bound, and then fail to unroll it.
    limit = squared_distance(builder.select(builder.icmp_signed("<", stop, lower), lower, stop))

    def unless_stopped(iv: Value, _: Sequence[Value]) -> Sequence[Value]:
        runs = builder.append_basic_block("runs")
        is_before = builder.icmp_signed("<", squared_distance(iv), limit)
        builder.cbranch(is_before, runs, after).set_weights([15, 1])
        builder.position_at_end(runs)
        return body(iv, ())

    emit_loop(builder, bounds, [], unless_stopped, unroll=True)
    builder.branch(after)
    builder.position_at_end(after)


def emit_while(
    builder: Any,
    inits: Sequence[Value],
    test: Callable[[Sequence[Value]], Sequence[Value]],
    body: Callable[[Sequence[Value]], Sequence[Value]],
) -> list[Value]:
    """`test` gives a condition, and the values that go to `body` if it holds, and else out."""
    before = builder.block
    head, inside, after = map(builder.append_basic_block, ("while", "do", "done"))
    builder.branch(head)
    builder.position_at_end(head)
    phis = [builder.phi(value.type) for value in inits]
    goes_on, *values = test(phis)
    builder.cbranch(goes_on, inside, after)
    builder.position_at_end(inside)
    for phi, first, later in zip(phis, inits, body(values)):
        phi.add_incoming(first, before)
        phi.add_incoming(later, builder.block)
    builder.branch(head)
    builder.position_at_end(after)
    return values


def _trip_count(lower: Value, upper: Value, step: int) -> int | None:
    if isinstance(lower, ir.Constant) and isinstance(upper, ir.Constant):
        return max(0, ceil_div(upper.constant - lower.constant, step))
    return None


def emit_branch(
    builder: Any, condition: Value, branches: Sequence[Callable[[], Sequence[Value]]]
) -> list[Value]:
    """The first branch runs if `condition` holds, and the second if not."""
    then, otherwise, after = map(builder.append_basic_block, ("then", "else", "joined"))
    builder.cbranch(condition, then, otherwise)
    arrivals = []
    for block, branch in zip((then, otherwise), branches, strict=True):
        builder.position_at_end(block)
        values = branch()
        arrivals.append((builder.block, values))
        builder.branch(after)
    builder.position_at_end(after)
    return _merge(builder, arrivals)


def _merge(builder: Any, arrivals: Sequence[tuple[Any, Sequence[Value]]]) -> list[Value]:
    phis = [builder.phi(value.type) for value in arrivals[0][1]]
    for block, values in arrivals:
        for phi, value in zip(phis, values):
            phi.add_incoming(value, block)
    return phis


def _unroll_hint(module: Any) -> Value:
    # A loop's metadata must be a node of its own whose first operand is the node itself.
    node = module.add_metadata([f"loop {len(module.metadata)}"])
    node.operands = (node, module.add_metadata(["llvm.loop.unroll.full"]))
    return node
